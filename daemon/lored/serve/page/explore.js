// Searching and filtering.
import { afterTyping, ask, drawing, folderOf } from "./daemon.js"
import {
  address,
  button,
  chip,
  command,
  counted,
  empty,
  field,
  h,
  isTyping,
  listed,
  memoryAddress,
  number,
  select,
  when,
} from "./dom.js"
import { KINDS, isShared, remarks } from "./memory-words.js"

const STATES = [
  ["", "Live"],
  ["all", "Any"],
  "waiting",
  "expired",
  ["retired", "Retired in any way"],
  "archived",
  "done",
  "cancelled",
  "superseded",
  "deprecated",
  "rejected",
]
const ROW_CHARACTERS = 300
const PAGE = 30
// The index cannot find the middle of a word, so a search while typing scans this many of the newest memories for it.
const MOST_SCANNED = 2_000
// The kinds that a search finds, and a list does not.
const SEARCHED_ONLY = ["passage", "fact", "episode"]
// The controls that are in view while the other filters are folded away.
const ALWAYS_SHOWN = ["q", "pinned", "stale"]

export async function explore(query, onKey, leftView) {
  const [{ scopes }, stats, { projects }] = await Promise.all([
    ask("scopes"),
    ask("stats", { scope: "*" }),
    ask("projects"),
  ])
  // If the user has come back from a result: which one it was, and how much of the list had been loaded.
  const { at: openedIndex, ...extent } = history.state ?? {}
  const any = (label, values, chosen) => [["", label], ...new Set([...values, ...(chosen ? [chosen] : [])])]
  const input = (name, attributes) => h("input", { name, value: query[name], ...attributes })
  const search = input("q", {
    type: "search",
    placeholder: innerWidth > 720 ? "Search memories, facts, documents and sessions" : "Search",
    "aria-label": "Search",
    autofocus: openedIndex == null,
  })
  const filters = h(
    "div.filters.many",
    field(
      "Scope",
      select(
        "scope",
        any(
          "All scopes",
          [...scopes, ...projects].map((scopeOrProject) => scopeOrProject.scope),
          query.scope,
        ),
        query.scope,
      ),
    ),
    field("Kind", select("kind", any("Any", [...KINDS, ...SEARCHED_ONLY]), query.kind)),
    field("Tags", input("tags", { placeholder: "a, b" })),
    field(
      "Store",
      select(
        "store",
        any("Any", ["personal", "device", "repo", ...Object.keys(stats.stores)], query.store),
        query.store,
      ),
    ),
    field("Status", select("status", STATES, query.status)),
    field("From", input("since", { type: "date" })),
    field("To", input("until", { type: "date" })),
  )
  const only = (name, label) =>
    h("label.choice", h("input", { type: "checkbox", name, value: "yes", checked: Boolean(query[name]) }), label)
  const newMemory = h("a.button.primary", "New memory")
  const form = h(
    "form",
    {
      role: "search",
      onsubmit: (event) => event.preventDefault(),
      oninput: afterTyping(() => leftView.aborted || refresh()),
    },
    h("div.row", search, newMemory),
    h("div.row.choices", only("pinned", "Pinned"), only("stale", "Possibly out of date")),
    h(
      "details",
      { open: innerWidth > 720 || Object.keys(query).some((name) => !ALWAYS_SHOWN.includes(name)) },
      h("summary", "Filters"),
      filters,
    ),
  )
  const results = h("div")
  const draw = drawing(results)
  const links = () => [...results.querySelectorAll("a")]

  function refresh({ limit = PAGE, thorough = false } = {}) {
    const chosen = Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()))
    if (form.isConnected && !leftView.aborted) history.replaceState(null, "", address("/explore", chosen))
    newMemory.setAttribute("href", address("/memory", { scope: chosen.scope }))
    return draw(async () => {
      const { found, isPartial } = await find(chosen, limit + 1, thorough)
      const { pins } = found.some(({ remarks }) => remarks.includes("pinned")) ? await ask("unbriefed_pins") : {}
      const partialNotice =
        isPartial &&
        h(
          "div.row.actions",
          h("span.quiet", `Parts of words were looked for in the newest ${number(MOST_SCANNED)} memories.`),
          button("Look in all", () => refresh({ limit, thorough: true })),
        )
      if (!found.length) return [nothing(Object.keys(chosen).length > 0 || scopes.length > 0, chosen), partialNotice]
      const summary = chosen.q
        ? "Best matches first"
        : chosen.pinned
          ? "Highest priority first"
          : Object.keys(chosen).length
            ? "Newest first"
            : `${counted(stats.total, "memory", "memories")}, newest first`
      const showMore = async () => (await refresh({ limit: limit + PAGE, thorough }), links()[limit]?.focus())
      const onclick = ({ target }) =>
        leftView.aborted || history.replaceState({ at: links().indexOf(target.closest("a")), limit, thorough }, "")
      return [
        h("p.quiet", summary),
        h(
          "ul.rows",
          { onclick },
          found.slice(0, limit).map((hit) => row(hit, pins?.[hit.id])),
        ),
        found.length > limit && button("Show more", showMore),
        partialNotice,
      ]
    })
  }

  onKey((event) => {
    const stops = [search, ...links()]
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key]
    if (event.key === "/" && !isTyping(event)) search.focus()
    else if (step && stops.includes(event.target)) stops[stops.indexOf(event.target) + step]?.focus()
    else return
    event.preventDefault()
  })
  await refresh(extent)
  links()[openedIndex]?.setAttribute("autofocus", "")
  return [h("h1.unseen", "Explore"), form, results]
}

async function find({ q, scope = "*", tags = "", status, pinned, stale, ...rest }, limit, thorough) {
  const state = { all: { all: true }, expired: { expired: true }, retired: { archived: true } }[status] ?? { status }
  const only = { pinned: Boolean(pinned), stale: Boolean(stale) }
  const filters = { scope, tags: listed(tags), limit, cwd: await folderOf(scope), ...only, ...state, ...rest }
  const list = async (overrides) =>
    SEARCHED_ONLY.includes(rest.kind)
      ? []
      : (await ask("list", { ...filters, order: "newest", counted: false, ...overrides })).items
  if (!q) return { found: await list() }
  const { hits } = await ask("recall", { query: q, ...filters })
  if (hits.length) return { found: hits }
  // The index finds no middle of a word, so search literally, back to the oldest memory that may be scanned.
  const [oldestScanned] = thorough ? [] : await list({ offset: MOST_SCANNED, limit: 1 })
  const literal = { ...filters, query: q.trim(), literal: true, since: oldestScanned?.updated ?? rest.since }
  return { found: (await ask("recall", literal)).hits, isPartial: Boolean(oldestScanned) }
}

function row(hit, whyNotBriefed) {
  // A fix's text only leads up to its steps. A search's snippet has them already.
  const isFix = hit.kind === "fix"
  const steps = (isFix && hit.details?.steps) || []
  const text = hit.snippet ?? [hit.text, ...steps.map((step, index) => `${index + 1}. ${step}`)].join(" ")
  const most = isFix ? 2 * ROW_CHARACTERS : ROW_CHARACTERS
  const isCutFix = isFix && hit.title.endsWith("…")
  const title = hit.kind === "fact" ? text : isCutFix ? text.split(/(?<=:) 1\. /)[0] : hit.title
  const rest = text.startsWith(title) ? text.slice(title.length) : text.startsWith(title.replace(/…$/, "")) ? "" : text
  return h(
    "li",
    h(
      isFix ? "a.whole" : "a",
      { href: memoryAddress(hit.id, hit.scope) },
      h("span.title", title.endsWith("…") && !rest ? text.slice(0, most) : title),
      rest.trim() && h("span.excerpt", rest.slice(0, most)),
      h(
        "span.meta",
        chip(hit.kind, "kind"),
        remarks(hit),
        whyNotBriefed && h("span.chip.warn", { title: whyNotBriefed }, "not in every briefing"),
        isShared(hit) && chip(`team: ${hit.store}`),
        h("code", hit.in_document || hit.standing ? hit.source.split(/[/\\]/).slice(-2).join("/") : hit.scope),
        hit.tags.map((tag) => h("span", `#${tag}`)),
        when(hit.updated),
      ),
    ),
  )
}

function nothing(isFiltered, { q, kind, pinned, stale, ...others }) {
  if (!q && SEARCHED_ONLY.includes(kind))
    return empty("Type what to look for", "Passages, facts and episodes are found by their words.")
  const isOnlyFilter = !(q || kind || Object.keys(others).length || (pinned && stale))
  if (pinned && isOnlyFilter)
    return empty("Nothing is pinned", "Open a memory and press Pin, so that sessions are told it when they start.")
  if (stale && isOnlyFilter)
    return empty("Nothing seems out of date", "A memory shows here when the code that it names has changed or gone.")
  if (isFiltered)
    return empty(
      "Nothing matches",
      "Try other words, or widen the filters. Archived memories show under the status Any.",
    )
  return empty(
    "No memories yet",
    "Your agents save what they learn as they work. To start, write one yourself with New memory, or in a terminal:",
    command('lorectl write "Run the tests with make check"'),
    ["Coming from another tool? ", command("lorectl import --help")],
  )
}
