// What each agent was told and why, and what it would be told.
import { afterTyping, ask, drawing } from "./daemon.js"
import { address, card, chip, command, counted, empty, field, h, memoryAddress, select, when } from "./dom.js"

const EVENTS = {
  session_start: "Session start",
  subagent: "Subagent start",
  prompt: "Prompt",
  failure: "Failure",
  stop: "End of a turn",
  rules: "Rules",
  handoff: "Hand-off",
  overlap: "Another session's edit",
}
const QUESTIONS = [
  ["prompt", "A prompt"],
  ["files", "A file"],
  ["error", "An error"],
]

const memoryLink = (id, scope, label) => h("a", { href: memoryAddress(id, scope) }, label)
const nameOf = (folder) => folder?.split(/[\\/]/).at(-1) || "no folder"

export async function sessions(query) {
  const [account, { projects }] = await Promise.all([
    ask("why", { session: query.id }).catch((error) => (error.code === "not_found" ? null : Promise.reject(error))),
    ask("projects"),
  ])
  const allSessions = account ? [account.session, ...account.others].sort((a, b) => b.seen.localeCompare(a.seen)) : []
  const folders = [
    ...new Set(
      [
        account?.session.cwd,
        ...allSessions.map((session) => session.cwd),
        ...projects.map((project) => project.root),
      ].filter(Boolean),
    ),
  ]
  const row = (session) =>
    h(
      "li",
      h(
        "a",
        { href: address("/sessions", { id: session.id }), "aria-current": session === account.session && "true" },
        h("span.title", nameOf(session.cwd)),
        h(
          "span.meta",
          chip(session.host, "kind"),
          h("code", session.id.slice(0, 8)),
          counted(session.characters, "character"),
          when(session.seen),
        ),
      ),
    )
  const none = query.id
    ? empty(
        "Lore has no record of what that session was told",
        "It keeps one for 90 days, on the device where the session ran with Lore's hooks.",
      )
    : empty(
        "No session yet",
        "Wire Lore into your agents, and start one. What it is told shows here, with why.",
        command("lorectl init"),
      )
  return [
    h("h1", "Sessions"),
    account ? h("div.split.listed", h("ul.rows", allSessions.map(row)), told(account)) : none,
    preview(folders),
  ]
}

function told({ session, moments }) {
  const reasonRow = (candidate, isLeftOut) =>
    h(
      isLeftOut ? "li.later" : "li",
      isLeftOut && chip("left out"),
      candidate.result && chip(candidate.result, "kind"),
      " ",
      candidate.address
        ? memoryLink(candidate.id, candidate.address, candidate.title)
        : (candidate.title ?? "Not a memory"),
      h("span.quiet", ` ${candidate.why}`),
    )
  const momentRow = (moment) =>
    h(
      "li",
      h(
        "p.meta",
        h("strong", EVENTS[moment.event] ?? moment.event),
        moment.subagent && chip("subagent"),
        counted(moment.characters, "character"),
        when(moment.time),
      ),
      h(
        "ul.reasons",
        moment.injected.map((candidate) => reasonRow(candidate, false)),
        moment.nearly.map((candidate) => reasonRow(candidate, true)),
      ),
    )
  return h(
    "section.card.detail",
    h("h2", `${session.host} in ${nameOf(session.cwd)}`),
    h("p.quiet", session.id),
    moments.length
      ? h("ol.timeline", moments.map(momentRow))
      : h("p", "It was told nothing. Lore stays silent unless something clearly bears on the work."),
  )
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
            h("li", memoryLink(memory.id, memory.scope, memory.key), h("span.quiet", ` ${memory.why}`)),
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
