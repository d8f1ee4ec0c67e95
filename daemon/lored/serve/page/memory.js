// One memory: what it says, where it is from, how it has changed and served, and the form that changes it.
import { acting, ask, drawing, go, toast } from "./daemon.js"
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

const told = (receipt) =>
  toast([`${receipt.outcome[0].toUpperCase()}${receipt.outcome.slice(1)}.`, ...receipt.notices].join(" "))
const author = (origin) => origin?.user ?? origin?.host ?? (origin?.kind === "person" ? "you" : origin?.kind)
const spelt = (value) =>
  value === true
    ? "yes"
    : value && typeof value === "object"
      ? Object.entries(value)
          .map(([name, its]) => (Array.isArray(value) ? spelt(its) : `${name}: ${spelt(its)}`))
          .join("; ")
      : String(value ?? "none")

export async function memory(query, onKey) {
  if (!query.address)
    return editor(
      null,
      (receipt) => go(address("/memory", { address: receipt.id })),
      () => go("/"),
    )
  const place = h("div")
  const draw = drawing(place)
  const show = () => draw(() => shown(query.address, show, (its) => draw(() => editor(its, show, show))))
  onKey((event) => {
    const control = !isTyping(event) && place.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`)
    if (control) (event.preventDefault(), control.click())
  })
  await show()
  return place
}

async function shown(id, again, edit) {
  const found = await ask("read", { ids: [id] }).catch((error) =>
    error.code === "not_found" ? null : Promise.reject(error),
  )
  if (!found)
    return empty(
      "This Lore does not hold that memory",
      h("code", id),
      "If it is from another device or a team, sync first, under Health.",
    )
  const [its] = found.items
  const isMemory = KINDS.includes(its.kind)
  const [history, { stores }] = await Promise.all([isMemory && ask("history", { id: its.id }), ask("stores")])
  const { steps = [], ...details } = its.details
  const origin = its.provenance ?? {}
  const revise = (label, action, key) =>
    button(
      label,
      acting(async () => (told(await ask("revise", { id: its.id, action })), again())),
      { "aria-keyshortcuts": key },
    )
  const isLive = its.status === "active"
  const copy = acting(
    async () => (await navigator.clipboard.writeText((await ask("link", { id: its.id })).url), toast("Copied.")),
  )
  const outcomes = ["worked", "failed", "helpful", "wrong"]
    .filter((name) => its.outcomes[name])
    .map((name) => `${name} ${its.outcomes[name]}×`)
  const beside = (turn) => turn && h("a", { href: address("/memory", { address: turn.id }) }, turn.snippet)
  const actions = h(
    "div.row.actions",
    button("Edit", () => edit(its), { "aria-keyshortcuts": "e" }),
    isLive && (details.pinned ? revise("Unpin", "unpin", "p") : revise("Pin", "pin", "p")),
    its.status === "waiting"
      ? h("a.button", { href: "/inbox" }, "Review")
      : isLive
        ? revise("Archive", "archive")
        : revise("Restore", "restore"),
    isLive && promoter(its, stores, again),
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
function promoter(its, stores, again) {
  const teams = stores.filter((store) => !["personal", its.store].includes(store.name) && !store.read_only)
  const cwd = its.scope.startsWith("repo::") && its.provenance?.cwd
  const targets = [
    ...teams.map(({ name }) => [`the team store ${name}`, { to: name }]),
    ...(cwd ? [["the repository's files", { to: "repo", cwd }]] : []),
  ]
  const promote = (fields) =>
    acting(async () => {
      const { memories, notices } = await ask("promote", { ids: [its.id], ...fields })
      toast(["Promoted.", ...notices, ...(memories[0]?.notices ?? [])].join(" "))
      again()
    })
  const choices = targets.map(([label, fields]) => button(`To ${label}`, promote(fields)))
  return h(
    "details.menu",
    h("summary.button", "Promote"),
    h("div", choices.length ? choices : h("p.quiet", prose("Add a team store first, with `lorectl store add`."))),
  )
}

function revisions(all) {
  const rows = all.map((its, at) => {
    const { text, met, tags = {}, details = {}, ...changes } = its.changes
    const before = all[at - 1]?.text ?? its.text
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
        at > 0 && met && chip("met again"),
        its.time && when(its.time),
      ),
      (before !== its.text || (at === 0 && all.length > 1)) && diff(before, its.text),
      others.length > 0 && h("p.quiet", others.join(" · ")),
    )
  })
  const earlier = rows.length > MOST_REVISIONS && h("p.quiet", prose("`lorectl history` has the earlier ones."))
  return h("section", h("h2", "History"), h("ol.timeline", rows.reverse().slice(0, MOST_REVISIONS)), earlier)
}

async function editor(its, saved, cancel) {
  const { scopes } = await ask("scopes")
  const hasTitle = its && !its.text.startsWith(its.title.replace(/…$/, ""))
  const problem = h("div")
  const onsubmit = acting(async () => {
    const { text, title, kind, tags, scope, key } = Object.fromEntries(new FormData(form))
    const fields = { text, title, kind }
    if (tags !== (its?.tags.join(", ") ?? ""))
      fields.tags = tags
        .split(",")
        .map((tag) => tag.trim())
        .filter(Boolean)
    try {
      const receipt = await (its
        ? ask("revise", { id: its.id, if_revision: its.revisions, ...fields })
        : ask("remember", { scope, key: key || null, ...fields }))
      told(receipt)
      saved(receipt)
    } catch (error) {
      put(problem, failure(error))
    }
  })
  const form = h(
    "form.editor",
    {
      onsubmit,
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
    h("div.row", h("button.primary", "Save"), button("Cancel", cancel)),
  )
  return form
}
