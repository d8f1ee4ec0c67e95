// The view of one memory, or of a passage, a fact or an episode: its text, source and use.
import { ask, drafts, drawing, folderOf, go } from "./daemon.js"
import { address, card, chip, counted, empty, facts, h, isTyping, memoryAddress, when } from "./dom.js"
import { controlsFor } from "./memory-actions.js"
import { editor } from "./memory-editor.js"
import { revisions } from "./memory-history.js"
import { KINDS, author, capitalised, detailLabel, isShared, remarks, speltDetail } from "./memory-words.js"

// The details that the view shows in another place, or that are only Lore's own bookkeeping.
const NOT_LISTED = ["steps", "pinned", "automatic", "forms", "merged", "dismissed"]

export async function memoryView(query, onKey, leftView) {
  if (!query.address)
    return editor(
      null,
      (receipt) => leftView.aborted || go(memoryAddress(receipt.id)),
      () => go(address("/explore", { scope: query.scope })),
      query.scope,
    )
  const place = h("div")
  const draw = drawing(place)
  const cwd = await folderOf(query.in ?? query.address)
  let id = query.address
  function show(receipt) {
    // Follow the receipt's id. Promoting gives a memory a new one, as does editing a repository's file.
    if (receipt && receipt.id !== id && !leftView.aborted) {
      id = receipt.id
      history.replaceState(null, "", memoryAddress(id, receipt.scope))
    }
    return draw(() => shown(id, cwd, show, (memory) => draw(() => editor(memory, show, () => show()))))
  }
  onKey((event) => {
    const control = !isTyping(event) && place.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`)
    if (control && !event.repeat) (event.preventDefault(), control.click())
  })
  await show()
  return place
}

async function shown(id, cwd, redraw, edit) {
  const found = await ask("read", { ids: [id], cwd }).catch((error) =>
    error.code === "not_found" ? null : Promise.reject(error),
  )
  if (!found)
    return empty(
      "This Lore does not hold that memory",
      h("code", id),
      "If it is from another device or a team, sync first, under Health.",
    )
  const [record] = found.items
  if (drafts.has(record.id)) return editor(record, redraw, () => redraw())
  // A decision record has a memory's kind, but only its document can change it.
  if (!KINDS.includes(record.kind) || record.standing) return readOnly(record)
  const mayBeFiled = record.scope.startsWith("repo::") && ["personal", "device"].includes(record.store)
  const [history, { stores }, { pins }, folder] = await Promise.all([
    ask("history", { id: record.id, cwd }),
    ask("stores"),
    record.details.pinned ? ask("unbriefed_pins") : { pins: {} },
    mayBeFiled && folderOf(record.scope).then((known) => known ?? record.provenance?.cwd),
  ])
  const view = { stores, cwd, folder, whyNotBriefed: pins[record.id], redraw, edit: () => edit(record) }
  const { notices, actions } = controlsFor(record, view)
  const hasTitle = !record.text.startsWith(record.title.replace(/…$/, ""))
  return h(
    "article.split.memory",
    h(
      "div",
      labels(record, remarks(record)),
      h("h1", hasTitle ? record.title : (record.label ?? capitalised(record.kind))),
      notices,
      text(record),
      actions,
      history.revisions.length > 0 && revisions(record, history.revisions),
    ),
    h("aside", source(record), use(record), details(record)),
  )
}

function readOnly(record) {
  const beside = (turn) => turn && h("a", { href: address("/memory", { address: turn.id }) }, turn.snippet)
  // A fact's text begins with its subject's id.
  const subject = address("/graph", { entity: record.text.split(" ")[0], scope: record.scope })
  const standing = record.standing && record.remarks.map((remark) => h("li", capitalised(remark)))
  return h(
    "article.split.memory",
    h(
      "div",
      labels(record, remarks(record.standing ? { ...record, remarks: [] } : record)),
      h("h1", record.title),
      standing?.length > 0 && h(`ul.notice.standing${record.status === "active" ? "" : ".warn"}`, standing),
      text(record),
      record.standing && h("p.quiet.reach", "This is part of a document. To change it, edit the document's file."),
      record.kind === "fact" && h("div.row.actions", h("a.button", { href: subject }, "Show in the graph")),
    ),
    h(
      "aside",
      card(
        "Source",
        facts({
          Scope: scopeLink(record),
          From: record.source,
          Before: beside(record.before),
          After: beside(record.after),
          Session: sessionLink(record),
          Date: when(record.created),
        }),
      ),
      details(record),
    ),
  )
}

const scopeLink = ({ scope }) => h("a", { href: address("/explore", { scope }) }, scope)
const sessionLink = ({ provenance }) =>
  provenance?.session && h("a", { href: address("/sessions", { id: provenance.session }) }, "Show the session")

const labels = (record, chips) =>
  h(
    "p.meta",
    chip(record.kind, "kind"),
    chips,
    isShared(record) && chip(`team: ${record.store}`),
    record.tags.map((tag) => h("a", { href: address("/explore", { tags: tag }) }, `#${tag}`)),
  )

function text(record) {
  const steps = (record.details.steps ?? []).map((step) => h("li", step))
  return h("div.card", h("p.text", record.text), steps.length > 0 && h("ol", steps))
}

function source(memory) {
  const origin = memory.provenance ?? {}
  const { successor } = memory
  return card(
    "Source",
    facts({
      Scope: scopeLink(memory),
      Key: memory.label,
      Id: h("code", memory.id.replace(/^(\w{10})\w+/, "$1")),
      Store: memory.store,
      Namespace: memory.namespace !== "me" && memory.namespace,
      By: author(origin, isShared(memory)),
      // A teammate's sessions are not on this device.
      Session: !isShared(memory) && sessionLink(memory),
      Branch: origin.branch,
      Commit: origin.commit?.slice(0, 10),
      Created: when(memory.created),
      Expires: memory.expires && when(memory.expires),
      Paths: memory.paths.join(", "),
      Audience: memory.audience.join(", "),
      Reason: memory.reason,
      "Replaced by": successor && h("a", { href: address("/memory", { address: successor }) }, successor),
    }),
  )
}

function use(memory) {
  const times = (count) => count != null && (count ? counted(count, "time") : "never")
  const outcomes = ["worked", "failed", "helpful", "wrong"]
    .filter((name) => memory.outcomes[name])
    .map((name) => `${name} ${memory.outcomes[name]}×`)
  return card(
    "Use",
    facts({
      Saved: times(memory.recurrences),
      Delivered: times(memory.deliveries),
      "Last delivered": memory.last_delivered && when(memory.last_delivered),
      Broken: times(memory.broken),
      Enforced: times(memory.enforced),
      Feedback: outcomes.join(", "),
    }),
  )
}

function details(record) {
  const rows = Object.entries(record.details)
    .filter(([name]) => !NOT_LISTED.includes(name))
    .map(([name, value]) => [detailLabel(name), speltDetail(name, value)])
  return rows.length > 0 && card("Details", facts(Object.fromEntries(rows)))
}
