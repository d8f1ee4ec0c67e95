// A memory's revisions, newest first.
import { diff } from "./diff.js"
import { chip, h, prose, when } from "./dom.js"
import { author, detailLabel, isShared, speltDetail } from "./memory-words.js"

const MOST_REVISIONS = 50
// The changes that have words of their own. Any other is shown as its name and its new value.
const WORDS = {
  status: ({ state, reason, successor }) =>
    [state === "active" ? "made active" : state, successor && `in favour of ${successor}`, reason && `(${reason})`]
      .filter(Boolean)
      .join(" "),
  pinned: (isPinned) => (isPinned ? "pinned" : "unpinned"),
  source: () => "arrived in the team's store",
  handed_over: () => "handed over to the team",
  published: () => "written to the repository's files",
  expiry: (expiry) => (expiry ? `expires on ${new Date(expiry.at).toLocaleDateString()}` : "never expires"),
  verdicts: (verdicts) => `compared with another: ${Object.values(verdicts).join(", ")}`,
  forced: () => "overrode the read-only flag",
  automatic: (isAutomatic) => (isAutomatic ? "not reviewed" : "reviewed"),
  created: (time) => `dates from ${new Date(time).toLocaleDateString()}`,
  note: (note) => note,
}
const described = ([name, value]) => WORDS[name]?.(value) ?? `${detailLabel(name)}: ${speltDetail(name, value)}`

export function revisions(memory, history) {
  const byEntry = new Map(history.map((revision) => [revision.entry, revision]))
  // A proposed text is in force only from its approval on.
  let inForce = history[0].text
  const rows = history.map((revision, index) => {
    const { text, met, proposed, approves, rejects, tags = {}, details = {}, ...changes } = revision.changes
    const [before, judged] = [inForce, byEntry.get(approves ?? rejects)]
    if (!proposed) inForce = text ?? (approves && judged?.changes.text) ?? inForce
    const store = revision.store ?? memory.store
    const others = [
      ...Object.entries(tags).map(([tag, isAdded]) => `${isAdded ? "added" : "removed"} #${tag}`),
      ...Object.entries({ ...changes, ...details }).map(described),
    ]
    return h(
      "li",
      h(
        "p.meta",
        h("strong", `Revision ${revision.revision}`),
        author(revision.provenance, isShared({ kind: memory.kind, store })),
        store !== memory.store && chip(`in the ${store} store`),
        proposed && chip("proposed", "warn"),
        judged && chip(`${approves ? "approves" : "rejects"} revision ${judged.revision}`),
        index > 0 && met > 0 && store === (history[index - 1].store ?? memory.store) && chip("saved again"),
        revision.time && when(revision.time),
      ),
      text != null && (before !== text || (index === 0 && history.length > 1)) && diff(before, text),
      others.length > 0 && h("p.quiet", others.join(" · ")),
    )
  })
  const earlier = rows.length > MOST_REVISIONS && h("p.quiet", prose("`lorectl history` has the earlier ones."))
  return h("section", h("h2", "History"), h("ol.timeline", rows.reverse().slice(0, MOST_REVISIONS)), earlier)
}
