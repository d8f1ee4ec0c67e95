// One memory: what it says, where it is from, how it has changed and served, and the form that changes it.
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
// The others need fields that only their commands take.
const WRITABLE = ["lesson", "note", "rule", "decision", "task", "fix"]
const MOST_REVISIONS = 50

export const remarks = (its) => [
  its.status !== "active" && chip(its.status, "warn"),
  its.shadowed_by && chip("shadowed"),
  its.remarks.map((remark) =>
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
const subjectOf = (fact) => address("/graph", { entity: fact.text.split(" ")[0] })
const spelt = (value) =>
  value === true
    ? "yes"
    : value && typeof value === "object"
      ? Object.entries(value)
          .map(([name, its]) => (Array.isArray(value) ? spelt(its) : `${name}: ${spelt(its)}`))
          .join("; ")
      : String(value ?? "none")

export async function memory(query, onKey, left) {
  if (!query.address)
    return editor(
      null,
      (receipt) => left.aborted || go(memoryAddress(receipt.id)),
      () => go("/"),
    )
  const place = h("div")
  const draw = drawing(place)
  const cwd = await folderOf(query.in ?? query.address)
  let id = query.address
  function show(receipt) {
    // A change to a repository's file is journaled as a memory of one's own, and a key may come to mean another one.
    id = receipt?.id ?? id
    return draw(() => shown(id, cwd, show, (its) => draw(() => editor(its, show, () => show()))))
  }
  onKey((event) => {
    const control = !isTyping(event) && place.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`)
    if (control && !event.repeat) (event.preventDefault(), control.click())
  })
  await show()
  return place
}

async function shown(id, cwd, again, edit) {
  const found = await ask("read", { ids: [id], cwd }).catch((error) =>
    error.code === "not_found" ? null : Promise.reject(error),
  )
  if (!found)
    return empty(
      "This Lore does not hold that memory",
      h("code", id),
      "If it is from another device or a team, sync first, under Health.",
    )
  const [its] = found.items
  if (drafts.has(its.id)) return editor(its, again, () => again())
  const isMemory = KINDS.includes(its.kind)
  const mayBeFiled = its.scope.startsWith("repo::") && ["personal", "device"].includes(its.store)
  const [history, { stores }, folder] = await Promise.all([
    isMemory && ask("history", { id: its.id, cwd }),
    ask("stores"),
    mayBeFiled && folderOf(its.scope).then((known) => known ?? its.provenance?.cwd),
  ])
  const { steps = [], ...details } = its.details
  const origin = its.provenance ?? {}
  const revise = (label, action, key) =>
    button(
      label,
      acting(async () => again(told(await ask("revise", { id: its.id, action, cwd: await folderFor(its) })))),
      { name: key ?? "status", "aria-keyshortcuts": key, title: key && `Key: ${key}` },
    )
  const isLive = its.status === "active"
  const copy = acting(
    async () => (await navigator.clipboard.writeText((await ask("link", { id: its.id, cwd })).url), toast("Copied.")),
  )
  const outcomes = ["worked", "failed", "helpful", "wrong"]
    .filter((name) => its.outcomes[name])
    .map((name) => `${name} ${its.outcomes[name]}×`)
  const beside = (turn) => turn && h("a", { href: address("/memory", { address: turn.id }) }, turn.snippet)
  const review = h("a.button", { href: address("/inbox", { memory: its.id }) }, "Review")
  const undecided =
    its.status !== "waiting" &&
    (its.proposals.length
      ? "A change to it is proposed."
      : its.conflicts.length > 0 && "It was changed in two places at once.")
  const actions = h(
    "div.row.actions",
    button("Edit", () => edit(its), { "aria-keyshortcuts": "e", title: "Key: e" }),
    isLive && (details.pinned ? revise("Unpin", "unpin", "p") : revise("Pin", "pin", "p")),
    its.status === "waiting" ? review : isLive ? revise("Archive", "archive") : revise("Restore", "restore"),
    isLive && promoter(its, stores, folder, again),
    button("Copy link", copy),
  )
  return h(
    "article.split",
    h(
      "div",
      h(
        "p.meta",
        chip(its.kind, "kind"),
        remarks(its),
        its.tags.map((tag) => h("a", { href: address("/", { tags: tag }) }, `#${tag}`)),
      ),
      h("h1", its.text.startsWith(its.title.replace(/…$/, "")) && isMemory ? its.key : its.title),
      undecided && h("div.notice.warn.row", h("span", undecided), review),
      its.stale.length > 0 &&
        h(
          "div.notice.warn.row",
          h("span", `Possibly out of date: ${its.stale.join("; ")}.`),
          revise("It still holds", "confirm"),
        ),
      h(
        "div.card",
        h("p.text", its.text),
        steps.length > 0 &&
          h(
            "ol",
            steps.map((step) => h("li", step)),
          ),
      ),
      isMemory && actions,
      its.kind === "fact" && h("div.row.actions", h("a.button", { href: subjectOf(its) }, "Show in the graph")),
      history?.revisions?.length > 0 && revisions(history.revisions),
    ),
    h(
      "aside",
      card(
        "Source",
        facts({
          Scope: h("a", { href: address("/", { scope: its.scope }) }, its.scope),
          Key: isMemory && its.key,
          From: !isMemory && its.source,
          Before: beside(its.before),
          After: beside(its.after),
          Store: isMemory && `${its.store}, namespace ${its.namespace}`,
          By: isMemory && author(origin),
          Session:
            origin.session &&
            h("a", { href: address("/sessions", { id: origin.session }) }, origin.session.slice(0, 13)),
          Branch: origin.branch,
          Commit: origin.commit?.slice(0, 10),
          Created: when(its.created),
          Expires: its.expires && when(its.expires),
          Paths: its.paths.join(", "),
          Audience: its.audience.join(", "),
          Reason: its.reason,
          Successor: its.successor && h("a", { href: address("/memory", { address: its.successor }) }, its.successor),
        }),
      ),
      isMemory &&
        card(
          "Use",
          facts({
            Met: counted(its.recurrences, "time"),
            Delivered: its.deliveries ? counted(its.deliveries, "time") : "never",
            Latest: its.last_delivered && when(its.last_delivered),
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

// Sharing cannot be taken back, so it takes a second step.
function promoter(its, stores, cwd, again) {
  const teams = stores.filter((store) => !["personal", its.store].includes(store.name) && !store.read_only)
  const targets = [
    ...teams.map(({ name }) => [`the team store ${name}`, { to: name }]),
    ...(cwd ? [["the repository's files", { to: "repo", cwd }]] : []),
  ]
  const promote = (fields) =>
    acting(async () => {
      const { memories, notices } = await ask("promote", { ids: [its.id], cwd: await folderFor(its), ...fields })
      toast(["Promoted.", ...notices, ...(memories[0]?.notices ?? [])].join(" "))
      await again()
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

function revisions(all) {
  const byEntry = new Map(all.map((its) => [its.entry, its]))
  // A proposed text is in force only from its approval on.
  let inForce = all[0].text
  const rows = all.map((its, at) => {
    const { text, met, proposed, approves, rejects, tags = {}, details = {}, ...changes } = its.changes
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
        h("strong", `Revision ${its.revision}`),
        author(its.provenance),
        proposed && chip("proposed", "warn"),
        judged && chip(`${approves ? "approves" : "rejects"} revision ${judged.revision}`),
        at > 0 && met && chip("met again"),
        its.time && when(its.time),
      ),
      text != null && (before !== text || (at === 0 && all.length > 1)) && diff(before, text),
      others.length > 0 && h("p.quiet", others.join(" · ")),
    )
  })
  const earlier = rows.length > MOST_REVISIONS && h("p.quiet", prose("`lorectl history` has the earlier ones."))
  return h("section", h("h2", "History"), h("ol.timeline", rows.reverse().slice(0, MOST_REVISIONS)), earlier)
}

// Only what was edited is sent, and tags by element, so that nothing else is rewritten on the way through the form.
function edits(its, before, after) {
  const fields = Object.fromEntries(Object.entries(after).filter(([name, value]) => value !== before[name]))
  if (!("tags" in fields)) return fields
  const [had, has] = [listed(before.tags), listed(after.tags)]
  const kept = its.tags.filter((tag) => listed(tag).every((part) => has.includes(part) || !had.includes(part)))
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
  // The form starts from `its`. Saving replaces `seen`, which is the last version that the person was shown.
  const { its = latest, typed = {} } = drafts.get(name) ?? {}
  let seen = its
  const { scopes } = await ask("scopes")
  const hasTitle = its && !its.text.startsWith(its.title.replace(/…$/, ""))
  const problem = h("div")
  const values = () => Object.fromEntries(new FormData(form))
  const isEdited = () => Object.entries(values()).some(([field, value]) => value !== initial[field])
  const close = () => (drafts.delete(name), cancel())

  async function revise() {
    const cwd = await folderFor(seen)
    try {
      return await ask("revise", { id: its.id, if_revision: seen.revisions, cwd, ...edits(seen, initial, values()) })
    } catch (error) {
      const [now] = error.code === "conflict" ? (await ask("read", { ids: [its.id], cwd })).items : [seen]
      if (now.revisions === seen.revisions) throw error
      const more = now.text !== seen.text && h("div.side", h("h3", "What has changed"), diff(seen.text, now.text))
      seen = now
      throw Object.assign(new Error("It was changed while you were editing. Save again to put your edits over that."), {
        more,
      })
    }
  }

  const onsubmit = acting(async () => {
    if (its && !isEdited()) return close()
    // What was typed from here on would not be saved.
    const typable = [...form.querySelectorAll("input, textarea")]
    typable.forEach((control) => (control.readOnly = true))
    try {
      const receipt = told(await (its ? revise() : create(values())))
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
      oninput: () => (isEdited() ? drafts.set(name, { its, typed: values() }) : drafts.delete(name)),
      onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit(),
    },
    h("h1", its ? `Edit ${its.key}` : "New memory"),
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
        its?.text,
      ),
    ),
    h(
      "div.filters",
      !its && field("Scope", select("scope", [...new Set(["global", ...scopes.map(({ scope }) => scope)])], "global")),
      field("Kind", select("kind", [...new Set([...WRITABLE, its?.kind ?? "lesson"])], its?.kind)),
      field("Title", h("input", { name: "title", value: hasTitle && its.title, placeholder: "From the text" })),
      !its && field("Key", h("input", { name: "key", placeholder: "From the text" })),
      field("Tags", h("input", { name: "tags", value: its?.tags.join(", "), placeholder: "a, b" })),
    ),
    problem,
    h("div.row", h("button.primary", "Save"), button("Cancel", close)),
  )
  const initial = values()
  for (const [field, value] of Object.entries(typed)) form.elements[field].value = value
  return form
}
