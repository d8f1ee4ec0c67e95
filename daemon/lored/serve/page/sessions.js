// The sessions that Lore's hooks have seen, and what an agent would be told.
import { afterTyping, ask, drawing } from "./daemon.js"
import { address, button, card, chip, command, counted, empty, field, baseName } from "./dom.js"
import { h, memoryAddress, number, select, when } from "./dom.js"
import { account, sentence } from "./sessions-account.js"

const PAGE = 30
const MOST_AT_ONCE = 1_000
const QUESTIONS = [
  ["prompt", "A prompt"],
  ["files", "A file"],
  ["error", "An error"],
]

// How far the list was extended and scrolled. Choosing a session draws the view anew, and keeps both.
let listState = {}

export async function sessions(query) {
  const [chosen, { projects }] = await Promise.all([
    ask("why", { session: query.id }).catch((error) => (error.code === "not_found" ? null : Promise.reject(error))),
    ask("projects"),
  ])
  const seen = chosen ? [chosen.session, ...chosen.others] : []
  const folders = [...new Set([...seen.map(({ cwd }) => cwd), ...projects.map(({ root }) => root)].filter(Boolean))]
  const unknown = empty(
    "Lore has no record of what that session was told",
    "It keeps one for 90 days, on the device where the session ran with Lore's hooks.",
  )
  const none = empty(
    "No session yet",
    "Wire Lore into your agents, and start one. What it is told shows here, with why.",
    command("lorectl init"),
  )
  return [
    h("h1", "Sessions"),
    chosen || query.id
      ? h("div.split.listed.sessions", await finder(query, chosen?.session), chosen ? account(chosen) : unknown)
      : none,
    preview(folders),
  ]
}

export const sessionRow = (session, { q, isCurrent } = {}) =>
  h(
    "li",
    h(
      "a",
      { href: address("/sessions", { id: session.id, q }), "aria-current": isCurrent && "true" },
      session.about ? h("span.title", session.about) : h("span.quiet", "No request on record"),
      session.files.length > 0 && h("span.excerpt.quiet", `Changed ${session.files.map(baseName).join(", ")}`),
      h(
        "span.meta",
        chip(session.host, "kind"),
        baseName(session.cwd),
        !session.characters && h("span", "told nothing"),
        when(session.seen),
      ),
    ),
  )

async function finder(query, current) {
  const results = h("div")
  const draw = drawing(results)
  const search = h("input", {
    type: "search",
    value: query.q,
    placeholder: "Search what was asked, said or told",
    "aria-label": "Search the sessions",
    oninput: afterTyping(() => {
      if (!search.isConnected) return
      history.replaceState(null, "", address("/sessions", { id: query.id, q: search.value.trim() }))
      refresh()
    }),
  })

  async function refresh({ more = 0 } = {}) {
    const q = search.value.trim()
    if (listState.q !== q) listState = { q, count: PAGE, scrolled: 0 }
    listState.count += more
    await draw(async () => {
      const { found, total } = await newest(q, listState.count)
      if (!total) return h("p.quiet", "No session matches.")
      const isCurrent = ({ host, id }) => host === current?.host && id === current.id
      const rows = found.map((session) => sessionRow(session, { q, isCurrent: isCurrent(session) }))
      const list = h("ul.rows", { onscroll: () => (listState.scrolled = list.scrollTop) }, rows)
      const { scrolled } = listState
      requestAnimationFrame(() => (list.scrollTop = scrolled || offsetOfCurrent(list)))
      const isCut = found.length < total
      return [
        list,
        h(
          "div.row",
          h("span.quiet", isCut && `${number(found.length)} of `, counted(total, "session")),
          isCut && button("Show more", () => refresh({ more: PAGE }), { name: "more" }),
        ),
      ]
    })
  }

  await refresh()
  return h("div.finding", search, results)
}

// How far to scroll the list so that the chosen session shows, as when a link has led to it.
function offsetOfCurrent(list) {
  const row = list.querySelector("[aria-current]")?.getBoundingClientRect()
  const box = list.getBoundingClientRect()
  return row && row.bottom > box.bottom ? row.top - box.top : 0
}

async function newest(query, count) {
  const found = []
  for (;;) {
    const limit = Math.min(count - found.length, MOST_AT_ONCE)
    const { sessions, total } = await ask("sessions", { query, limit, offset: found.length })
    found.push(...sessions)
    if (sessions.length < limit || found.length === count) return { found, total }
  }
}

function preview(folders) {
  const result = h("div", { "aria-live": "polite" })
  const draw = drawing(result)
  const refresh = () =>
    draw(async () => {
      const { sort, text, cwd } = Object.fromEntries(new FormData(form))
      if (!text.trim()) return null
      const briefing = await ask("context", {
        [sort]: sort === "files" ? [text.trim()] : text,
        cwd: cwd.trim() || null,
      })
      if (!briefing.text) return h("p.quiet", "Nothing would be injected.")
      return [
        h("pre.text", briefing.text),
        h(
          "ul.reasons",
          briefing.memories.map((memory) =>
            h(
              "li",
              memory.key && h("a", { href: memoryAddress(memory.id, memory.scope) }, memory.key),
              h("span.quiet", sentence(memory.why)),
            ),
          ),
        ),
      ]
    })
  const form = h(
    "form",
    { oninput: afterTyping(refresh), onsubmit: (event) => event.preventDefault() },
    h(
      "div.filters",
      field("For", select("sort", QUESTIONS)),
      field(
        "In the folder",
        h("input", { name: "cwd", list: "folders", value: folders[0], placeholder: "None: only global memories" }),
      ),
    ),
    h(
      "datalist",
      { id: "folders" },
      folders.map((value) => h("option", { value })),
    ),
    field("Its text or path", h("textarea", { name: "text", rows: 2, placeholder: "How do I run the migrations?" })),
  )
  return card("What would this bring up?", form, result)
}
