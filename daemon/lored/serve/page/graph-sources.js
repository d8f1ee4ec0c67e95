// The dialog that shows what a fact or an entity rests on: a document's passage, a memory, or whoever told it.
import { drawing } from "./daemon.js"
import { address, button, h, memoryAddress, number, when } from "./dom.js"
import { isDoubted, periodOf } from "./graph-words.js"

const MOST_SOURCES = 20

// Without a `fact`, the sources are those of the entity itself.
export async function showSources(parent, place, entity, fact, title) {
  const sources = h("div")
  const dialog = h(
    "dialog",
    { "aria-label": `Sources of ${title}`, onclose: () => dialog.remove() },
    h(
      "div.row",
      h("div", h("h2", title), h("p.quiet", [periodOf(fact ?? entity), fact?.description].filter(Boolean).join(" · "))),
      button("Close", () => dialog.close()),
    ),
    fact &&
      isDoubted(fact) &&
      h("p.notice.warn", `This fact is doubted. ${fact.doubts.join(" ")} `, h("a", { href: "/inbox" }, "Review it")),
    sources,
  )
  parent.append(dialog)
  dialog.showModal()
  await drawing(sources)(async () => {
    const found = await place.ask("graph_sources", { entity: entity.id, fact: fact?.id, limit: MOST_SOURCES })
    return [
      found.sources.map(source),
      found.total > MOST_SOURCES && h("p.source.quiet", `Only ${MOST_SOURCES} of ${number(found.total)} are shown.`),
    ]
  })
  sources.querySelector("mark")?.scrollIntoView({ block: "center" })
}

function source({ source, origin, agent, recorded, passage, memory }) {
  // Unless its teller cited something, a told fact's source is `WHO on DAY`, which also names a team's member.
  if (origin === "told" && / on \d{4}-\d\d-\d\d$/.test(source)) return h("section.source", h("p", `Told by ${source}.`))
  const how = { told: `Told by ${agent ?? "a person"}, citing`, model: "Extracted by a model from", read: "Read from" }
  return h(
    "section.source",
    h("p.meta", h("span", `${how[origin]} `, h("code", source)), when(recorded)),
    passage && quoted(passage, origin),
    memory && h("p", h("a", { href: memoryAddress(memory) }, "Open the memory")),
    !passage && !memory && h("p.quiet", "Lore has no passage or memory to show for this source."),
  )
}

function quoted({ id, title, text, first_line: firstLine, line, remarks }, origin) {
  const lines = text.split("\n")
  const cited = line - firstLine
  // A model reads a whole passage, and so cites no line of it.
  const isMarked = (index) => origin !== "model" && index === cited
  return [
    h("p", h("a", { href: address("/memory", { address: id }) }, title)),
    remarks.map((remark) => h("p.notice.warn", remark)),
    h(
      "pre.text",
      lines.map((words, index) => [index > 0 && "\n", isMarked(index) ? h("mark", words) : words]),
    ),
    !(cited in lines) && h("p.quiet", `No passage has line ${line}. This is the nearest, from line ${firstLine}.`),
  ]
}
