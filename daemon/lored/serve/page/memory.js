// The view of one memory: its text, source, history and use, and the form that edits it.
import { acting, ask, drafts, drawing, folderFor, folderOf, go, toast } from "./daemon.js"
import { diff } from "./diff.js"
import {
  address,
  button,
  card,
  chip,
  counted,
  empty,
  facts,
  failure,
  field,
  h,
  isTyping,
  listed,
  memoryAddress,
  prose,
  put,
  select,
  when,
} from "./dom.js"

export const KINDS = ["lesson", "rule", "fix", "note", "state", "decision", "task", "procedure", "digest"]
// The kinds that the form offers. The other kinds need fields that the form does not have.
const WRITABLE = ["lesson", "note", "rule", "decision", "task", "fix"]
const MOST_REVISIONS = 50

export const remarks = (record) => [
  record.status !== "active" && chip(record.status, "warn"),
  record.shadowed_by && chip("shadowed"),
  record.remarks.map((remark) =>
    chip(
      remark.length > 40 ? `${remark.slice(0, 39)}…` : remark,
      /out of date|overdue|failing|blocked|review due/.test(remark) ? "warn" : "plain",
    ),
  ),
]

function told(receipt) {
  toast([`${receipt.outcome[0].toUpperCase()}${receipt.outcome.slice(1)}.`, ...receipt.notices].join(" "))
  return receipt
}
const author = (origin) => origin?.user ?? origin?.host ?? (origin?.kind === "person" ? "you" : origin?.kind)
// A fact's text begins with its subject's id.
const subjectOf = (fact) => address("/graph", { entity: fact.text.split(" ")[0], scope: fact.scope })
const spelt = (value) =>
  value === true
    ? "yes"
    : value && typeof value === "object"
      ? Object.entries(value)
          .map(([name, member]) => (Array.isArray(value) ? spelt(member) : `${name}: ${spelt(member)}`))
          .join("; ")
      : String(value ?? "none")

export async function memoryView(query, onKey, leftView) {
  if (!query.address)
    return editor(
      null,
      (receipt) => leftView.aborted || go(memoryAddress(receipt.id)),
      () => go("/explore"),
    )
  const place = h("div")
  const draw = drawing(place)
  const cwd = await folderOf(query.in ?? query.address)
  let id = query.address
  function show(receipt) {
    // Follow the receipt's id: editing a repository's file creates a personal memory, and a key may name another later.
    id = receipt?.id ?? id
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
  const isMemory = KINDS.includes(record.kind)
  const mayBeFiled = record.scope.startsWith("repo::") && ["personal", "device"].includes(record.store)
  const [history, { stores }, folder] = await Promise.all([
    isMemory && ask("history", { id: record.id, cwd }),
    ask("stores"),
    mayBeFiled && folderOf(record.scope).then((known) => known ?? record.provenance?.cwd),
  ])
  const { steps = [], ...details } = record.details
  const origin = record.provenance ?? {}
  const revise = (label, action, key) =>
    button(
      label,
      acting(async () => redraw(told(await ask("revise", { id: record.id, action, cwd: await folderFor(record) })))),
      { name: key ?? "status", "aria-keyshortcuts": key, title: key && `Key: ${key}` },
    )
  const isLive = record.status === "active"
  const copy = acting(
    async () => (
      await navigator.clipboard.writeText((await ask("link", { id: record.id, cwd })).url),
      toast("Copied.")
    ),
  )
  const outcomes = ["worked", "failed", "helpful", "wrong"]
    .filter((name) => record.outcomes[name])
    .map((name) => `${name} ${record.outcomes[name]}×`)
  const beside = (turn) => turn && h("a", { href: address("/memory", { address: turn.id }) }, turn.snippet)
  const review = h("a.button", { href: address("/inbox", { memory: record.id }) }, "Review")
  const undecided =
    record.status !== "waiting" &&
    (record.proposals.length
      ? "A change to it is proposed."
      : record.conflicts.length > 0 && "It was changed in two places at once.")
  const actions = h(
    "div.row.actions",
    button("Edit", () => edit(record), { "aria-keyshortcuts": "e", title: "Key: e" }),
    isLive && (details.pinned ? revise("Unpin", "unpin", "p") : revise("Pin", "pin", "p")),
    record.status === "waiting" ? review : isLive ? revise("Archive", "archive") : revise("Restore", "restore"),
    isLive && promoter(record, stores, folder, redraw),
    button("Copy link", copy),
  )
  return h(
    "article.split",
    h(
      "div",
      h(
        "p.meta",
        chip(record.kind, "kind"),
        remarks(record),
        record.tags.map((tag) => h("a", { href: address("/", { tags: tag }) }, `#${tag}`)),
      ),
      h("h1", record.text.startsWith(record.title.replace(/…$/, "")) && isMemory ? record.key : record.title),
      undecided && h("div.notice.warn.row", h("span", undecided), review),
      record.stale.length > 0 &&
        h(
          "div.notice.warn.row",
          h("span", `Possibly out of date: ${record.stale.join("; ")}.`),
          revise("It still holds", "confirm"),
        ),
      h(
        "div.card",
        h("p.text", record.text),
        steps.length > 0 &&
          h(
            "ol",
            steps.map((step) => h("li", step)),
          ),
      ),
      isMemory && actions,
      record.kind === "fact" && h("div.row.actions", h("a.button", { href: subjectOf(record) }, "Show in the graph")),
      history?.revisions?.length > 0 && revisions(history.revisions),
    ),
    h(
      "aside",
      card(
        "Source",
        facts({
          Scope: h("a", { href: address("/", { scope: record.scope }) }, record.scope),
          Key: isMemory && record.key,
          From: !isMemory && record.source,
          Before: beside(record.before),
          After: beside(record.after),
          Store: isMemory && `${record.store}, namespace ${record.namespace}`,
          By: isMemory && author(origin),
          Session:
            origin.session &&
            h("a", { href: address("/sessions", { id: origin.session }) }, origin.session.slice(0, 13)),
          Branch: origin.branch,
          Commit: origin.commit?.slice(0, 10),
          Created: when(record.created),
          Expires: record.expires && when(record.expires),
          Paths: record.paths.join(", "),
          Audience: record.audience.join(", "),
          Reason: record.reason,
          Successor:
            record.successor && h("a", { href: address("/memory", { address: record.successor }) }, record.successor),
        }),
      ),
      isMemory &&
        card(
          "Use",
          facts({
            Met: counted(record.recurrences, "time"),
            Delivered: record.deliveries ? counted(record.deliveries, "time") : "never",
            Latest: record.last_delivered && when(record.last_delivered),
            Broken: record.broken != null && (record.broken ? counted(record.broken, "time") : "never"),
            Enforced: record.enforced != null && (record.enforced ? counted(record.enforced, "time") : "never"),
            Outcomes: outcomes.join(", "),
          }),
        ),
      Object.keys(details).length > 0 &&
        card(
          "Details",
          facts(
            Object.fromEntries(
              Object.entries(details).map(([name, value]) => [name.replaceAll("_", " "), spelt(value)]),
            ),
          ),
        ),
    ),
  )
}

// The Promote menu. Sharing cannot be undone, so it takes two clicks.
function promoter(memory, stores, cwd, redraw) {
  const teams = stores.filter((store) => !["personal", memory.store].includes(store.name) && !store.read_only)
  const targets = [
    ...teams.map(({ name }) => [`the team store ${name}`, { to: name }]),
    ...(cwd ? [["the repository's files", { to: "repo", cwd }]] : []),
  ]
  const promote = (fields) =>
    acting(async () => {
      const { memories, notices } = await ask("promote", { ids: [memory.id], cwd: await folderFor(memory), ...fields })
      toast(["Promoted.", ...notices, ...(memories[0]?.notices ?? [])].join(" "))
      await redraw()
    })
  const choices = targets.map(([label, fields]) => button(`To ${label}`, promote(fields)))
  return h(
    "details.menu",
    {
      onkeydown: ({ key, currentTarget: menu }) => key === "Escape" && ((menu.open = false), menu.firstChild.focus()),
    },
    h("summary.button", "Promote"),
    h("div", choices.length ? choices : h("p.quiet", prose("Add a team store first, with `lorectl store add`."))),
  )
}

function revisions(history) {
  const byEntry = new Map(history.map((revision) => [revision.entry, revision]))
  // A proposed text is in force only from its approval on.
  let inForce = history[0].text
  const rows = history.map((revision, index) => {
    const { text, met, proposed, approves, rejects, tags = {}, details = {}, ...changes } = revision.changes
    const [before, judged] = [inForce, byEntry.get(approves ?? rejects)]
    if (!proposed) inForce = text ?? (approves && judged?.changes.text) ?? inForce
    const others = [
      ...Object.entries(tags).map(([tag, isAdded]) => `${isAdded ? "added" : "removed"} #${tag}`),
      ...Object.entries({ ...changes, ...details }).map(([name, value]) => `${name}: ${spelt(value)}`),
    ]
    return h(
      "li",
      h(
        "p.meta",
        h("strong", `Revision ${revision.revision}`),
        author(revision.provenance),
        proposed && chip("proposed", "warn"),
        judged && chip(`${approves ? "approves" : "rejects"} revision ${judged.revision}`),
        index > 0 && met && chip("met again"),
        revision.time && when(revision.time),
      ),
      text != null && (before !== text || (index === 0 && history.length > 1)) && diff(before, text),
      others.length > 0 && h("p.quiet", others.join(" · ")),
    )
  })
  const earlier = rows.length > MOST_REVISIONS && h("p.quiet", prose("`lorectl history` has the earlier ones."))
  return h("section", h("h2", "History"), h("ol.timeline", rows.reverse().slice(0, MOST_REVISIONS)), earlier)
}

// Returns only the edited fields. Tags are compared one by one, so that a tag with a comma in it is not split.
function edits(memory, before, after) {
  const fields = Object.fromEntries(Object.entries(after).filter(([name, value]) => value !== before[name]))
  if (!("tags" in fields)) return fields
  const [had, has] = [listed(before.tags), listed(after.tags)]
  const kept = memory.tags.filter((tag) => listed(tag).every((part) => has.includes(part) || !had.includes(part)))
  return { ...fields, tags: [...kept, ...has.filter((tag) => !had.includes(tag))] }
}

async function create({ scope, key, tags, ...fields }) {
  const cwd = await folderOf(scope)
  const [holder] = key.trim() ? (await ask("list", { scope, key: key.trim(), all: true, cwd })).items : []
  if (holder) {
    const link = h("a", { href: memoryAddress(holder.id, scope) }, "Open that memory")
    throw Object.assign(new Error(`That key is taken in ${scope}. Choose another.`), { more: link })
  }
  return ask("remember", { scope, key: key.trim() || null, tags: listed(tags), cwd, ...fields })
}

async function editor(latest, saved, cancel) {
  const name = latest?.id ?? "new"
  // The form is filled from `memory`. Saving overwrites `seen`, the latest version that the user has been shown.
  const { item: memory = latest, typed = {} } = drafts.get(name) ?? {}
  let seen = memory
  const { scopes } = await ask("scopes")
  const hasTitle = memory && !memory.text.startsWith(memory.title.replace(/…$/, ""))
  const problem = h("div")
  const values = () => Object.fromEntries(new FormData(form))
  const isEdited = () => Object.entries(values()).some(([fieldName, value]) => value !== initial[fieldName])
  const close = () => (drafts.delete(name), cancel())

  async function revise() {
    const cwd = await folderFor(seen)
    try {
      return await ask("revise", { id: memory.id, if_revision: seen.revisions, cwd, ...edits(seen, initial, values()) })
    } catch (error) {
      const [current] = error.code === "conflict" ? (await ask("read", { ids: [memory.id], cwd })).items : [seen]
      if (current.revisions === seen.revisions) throw error
      const more =
        current.text !== seen.text && h("div.side", h("h3", "What has changed"), diff(seen.text, current.text))
      seen = current
      throw Object.assign(new Error("It was changed while you were editing. Save again to put your edits over that."), {
        more,
      })
    }
  }

  const onsubmit = acting(async () => {
    if (memory && !isEdited()) return close()
    // Lock the form while saving, since anything typed meanwhile would be lost.
    const typable = [...form.querySelectorAll("input, textarea")]
    typable.forEach((control) => (control.readOnly = true))
    try {
      const receipt = told(await (memory ? revise() : create(values())))
      drafts.delete(name)
      await saved(receipt)
    } catch (error) {
      put(problem, failure(error), error.more)
      typable.forEach((control) => (control.readOnly = false))
    }
  })
  const form = h(
    "form.editor",
    {
      onsubmit,
      oninput: () => (isEdited() ? drafts.set(name, { item: memory, typed: values() }) : drafts.delete(name)),
      onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit(),
    },
    h("h1", memory ? `Edit ${memory.key}` : "New memory"),
    field(
      "Text",
      h(
        "textarea",
        {
          name: "text",
          rows: 8,
          required: true,
          autofocus: true,
          placeholder: "What should the next session know? Quote an error's exact words.",
        },
        memory?.text,
      ),
    ),
    h(
      "div.filters",
      !memory &&
        field("Scope", select("scope", [...new Set(["global", ...scopes.map(({ scope }) => scope)])], "global")),
      field("Kind", select("kind", [...new Set([...WRITABLE, memory?.kind ?? "lesson"])], memory?.kind)),
      field("Title", h("input", { name: "title", value: hasTitle && memory.title, placeholder: "From the text" })),
      !memory && field("Key", h("input", { name: "key", placeholder: "From the text" })),
      field("Tags", h("input", { name: "tags", value: memory?.tags.join(", "), placeholder: "a, b" })),
    ),
    problem,
    h("div.row", h("button.primary", "Save"), button("Cancel", close)),
  )
  const initial = values()
  for (const [fieldName, value] of Object.entries(typed)) form.elements[fieldName].value = value
  return form
}
