// What differs between two texts, word by word.
import { h } from "./dom.js"

// Above this many pairs of words to compare, all between the texts' common start and end counts as changed.
const MOST_PAIRS = 4_000_000

function compare(before, after) {
  const [a, b] = [before, after].map((text) => text.match(/\s+|[\p{L}\p{N}]+|[^]/gu) ?? [])
  let start = 0
  let end = 0
  const shorter = Math.min(a.length, b.length)
  while (start < shorter && a[start] === b[start]) start++
  while (start + end < shorter && a.at(-1 - end) === b.at(-1 - end)) end++
  const [old, now] = [a, b].map((words) => words.slice(start, words.length - end))
  const middle =
    old.length * now.length > MOST_PAIRS
      ? [
          ["del", old.join("")],
          ["ins", now.join("")],
        ]
      : align(old, now)
  return [["", a.slice(0, start).join("")], ...middle, ["", a.slice(a.length - end).join("")]]
}

// Aligns two lists of words by their longest common subsequence. Changes with only a space between them are joined.
function align(a, b) {
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1))
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1])
  const runs = []
  let [gone, added] = ["", ""]
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (a[i] === b[j] && (a[i].trim() || !(gone || added))) {
      runs.push(["del", gone], ["ins", added], ["", a[i]])
      ;[gone, added, i, j] = ["", "", i + 1, j + 1]
    } else if (a[i] === b[j]) [gone, added] = [gone + a[i++], added + b[j++]]
    else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) gone += a[i++]
    else added += b[j++]
  }
  return [...runs, ["del", gone], ["ins", added]]
}

// Renders the differences. `without` leaves out one tag: "ins" to show only the old text, "del" only the new.
export const diff = (before, after, without) =>
  h(
    "p.text",
    compare(before, after).map(([tag, text]) => text && tag !== without && (tag ? h(tag, text) : text)),
  )
