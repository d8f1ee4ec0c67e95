// The words and labels with which Explore and the memory views describe a memory.
import { toast } from "./daemon.js"
import { counted, h } from "./dom.js"

export const KINDS = ["lesson", "rule", "fix", "note", "state", "decision", "task", "procedure", "digest"]
// The store of the rules that Lore reads from a repository's rule files, such as AGENTS.md.
export const RULE_FILES = "rule_files"
const NOT_TEAMS = ["personal", "device", "repo", RULE_FILES]
const LONGEST_CHIP = 40
const DIGEST = /^#[0-9a-f]{16}$/
const WARNING = /out of date|overdue|failing|wrong|blocked|review due|not in force|superseded|amended|differs/i
const PLAIN_REMARKS = { always: "always sent", before: "read before acting", observed: "learned from a session" }
const DETAIL_LABELS = {
  always: "always sent",
  before: "read before acting",
  cues: "helps with",
  pinned_for: "pinned only for",
  read_only: "read-only",
  signature: "fixes",
}

export const isShared = (record) => KINDS.includes(record.kind) && !NOT_TEAMS.includes(record.store)

// The chips for a memory's state. A long remark is cut to its first part, and shown whole under the pointer.
export const remarks = (record) => [
  record.status !== "active" && h("span.chip.warn", record.status),
  record.shadowed_by && h("span.chip.plain", { title: "Agents get another memory with the same key." }, "shadowed"),
  record.remarks.map((remark) => {
    if (remark === "keeps failing" && record.remarks.some((other) => other.startsWith("marked wrong"))) return null
    const text = remark.length > LONGEST_CHIP ? remark.split(": ")[0] : (PLAIN_REMARKS[remark] ?? remark)
    return h(`span.chip.${WARNING.test(remark) ? "warn" : "plain"}`, { title: remark }, text)
  }),
]

export const capitalised = (text) => `${text[0].toUpperCase()}${text.slice(1)}`

// Shows what the daemon says that a write did.
export function told(receipt, ...moreNotices) {
  toast([`${capitalised(receipt.outcome)}.`, ...receipt.notices, ...moreNotices].join(" "))
  return receipt
}

// Who wrote something. In a team's store, a person without a name need not be the user.
export function author(origin, isTeams) {
  if (origin?.user) return origin.host ? `${origin.user}, with ${origin.host}` : origin.user
  if (origin?.kind === "person") return isTeams ? "a member of the team" : "you"
  return origin?.host ?? (origin?.kind === "daemon" ? "Lore" : origin?.kind)
}

export const detailLabel = (name) => DETAIL_LABELS[name] ?? name.replaceAll("_", " ")

// A field's value, as text. A learned fix keeps only digests of its errors' lines, so those are counted.
export function speltDetail(name, value) {
  if (name !== "signature" || !value) return spelt(value)
  const lines = value.filter((line) => !DIGEST.test(line))
  const digests = value.length - lines.length
  return spelt(digests ? [...lines, counted(digests, "known error message")] : lines)
}

function spelt(value) {
  if (typeof value === "boolean") return value ? "yes" : "no"
  if (Array.isArray(value)) return value.map(spelt).join("; ") || "none"
  if (value && typeof value === "object")
    return Object.entries(value)
      .map(([name, member]) => `${name}: ${spelt(member)}`)
      .join("; ")
  return String(value ?? "none")
}
