// What one session was told, in the words of the time, with why, and with what has changed since.
import { address, chip, counted, baseName, h, memoryAddress, when } from "./dom.js"

const EVENTS = {
  session_start: "Session start",
  subagent: "Subagent start",
  prompt: "At a prompt",
  episodes: "At a prompt",
  paths: "With a file",
  failure: "After an error",
  standing: "After an error",
  rules: "Rules",
  handoff: "Taking over earlier work",
  overlap: "Another session's edit",
  refused: "A call was refused",
  held: "A call was held",
  stop: "End of a turn",
  request: "A request to save a lesson",
}
const REQUESTS = ["stop", "request"]
const RESULTS = { worked: ["then it worked", "good"], failed: ["it failed again", "bad"] }

export const sentence = (reason) => reason && `${reason[0].toUpperCase()}${reason.slice(1)}.`

export function account({ session, moments }) {
  const told = moments.flatMap((moment) => moment.injected)
  const changed = told.filter((item) => item.changes.length).length
  return h(
    "section.card.detail",
    h("h2", session.about ?? `${session.host} in ${baseName(session.cwd)}`),
    h(
      "p.meta",
      chip(session.host, "kind"),
      baseName(session.cwd),
      h("code", session.id),
      changed > 0 && chip(`${changed} of ${told.length} changed since`, "warn"),
    ),
    moments.length
      ? h("ol.timeline", moments.map(momentRow))
      : h("p", "It was told nothing. Lore stays silent unless something clearly bears on the work."),
  )
}

const momentRow = (moment) =>
  h(
    moment.characters ? "li" : "li.later",
    h(
      "p.meta",
      h("strong", EVENTS[moment.event] ?? moment.event),
      moment.subagent && chip("subagent"),
      moment.characters ? counted(moment.characters, "character") : "nothing told",
      when(moment.time),
    ),
    REQUESTS.includes(moment.event) && h("p.quiet", "Lore asked the agent to save what it had learned."),
    moment.injected.map(toldItem),
    moment.nearly.length > 0 &&
      h(
        "details.nearly",
        h("summary", `${moment.nearly.length} left out`),
        h(
          "ul.reasons",
          moment.nearly.map((item) =>
            h("li", linkTo(item, item.title) ?? "Something that Lore no longer holds", h("span.quiet", sentence(item.why))),
          ),
        ),
      ),
  )

function linkTo(item, label) {
  if (item.session) return h("a", { href: address("/sessions", { id: item.session }) }, "Open that session")
  return item.address ? h("a", { href: memoryAddress(item.present, item.address) }, label) : null
}

const toldItem = (item) =>
  h(
    "div.told",
    h("p.meta", chip(item.kind), item.result in RESULTS && chip(...RESULTS[item.result]), linkTo(item, "Open")),
    item.told
      ? h("blockquote.text", item.told.replace(/^- /, ""))
      : !item.changes.length && h("p.quiet", "Its words at the time were not kept."),
    item.why && h("p.quiet", h("strong", "Why: "), item.why),
    item.changes.map((change) =>
      h(
        "div.since",
        h(
          "p",
          change.text,
          change.successor && [" ", h("a", { href: memoryAddress(change.successor) }, "Open that one")],
        ),
        change.now && h("p.text", h("strong", "Now: "), change.now),
      ),
    ),
  )
