// The picture of an entity's neighbours on one day: a row for each neighbour, and an arrow for each fact.
import { button, counted, h, number } from "./dom.js"
import { doubtChip, isDoubted, periodParts, relationOf, wordsFor } from "./graph-words.js"

const ROWS_AT_FIRST = 20

// `open(fact, title)` shows a fact's sources.
export function picture({ entities, facts }, place, open) {
  const [centre] = entities
  const { byId, hasNamesake, nameOf, sentence } = wordsFor(entities)
  const isOutgoing = (fact) => fact.subject === centre.id
  const otherEnd = (fact) => (isOutgoing(fact) ? fact.object : fact.subject)
  const inOrder = facts
    .filter((fact) => byId.has(otherEnd(fact)))
    .sort(
      (a, b) =>
        isOutgoing(b) - isOutgoing(a) ||
        a.relation.localeCompare(b.relation) ||
        nameOf(otherEnd(a)).localeCompare(nameOf(otherEnd(b)), undefined, { numeric: true }),
    )
  const { relations = [], mentions = [] } = Object.groupBy(inOrder, (fact) =>
    fact.relation === "mentions" ? "mentions" : "relations",
  )
  const opening = (fact) => ({ type: "button", title: sentence(fact), onclick: () => open(fact, sentence(fact)) })
  const label = (entity) => [h("strong", entity.name), h("small", hasNamesake(entity) ? entity.id : entity.type)]

  const arrow = (fact) =>
    h(
      `button.edge.${isOutgoing(fact) ? "outgoing" : "incoming"}${isDoubted(fact) ? ".doubted" : ""}`,
      { ...opening(fact), "aria-label": `${sentence(fact)}${isDoubted(fact) ? ", doubted" : ""}` },
      h("span", relationOf(fact)),
      doubtChip(fact),
      h(
        "small",
        periodParts(fact).map((part) => [h("span", part), " "]),
      ),
    )
  const row = ([id, itsFacts]) =>
    h("li", h("div.edges", itsFacts.map(arrow)), place.link("a.node", id, label(byId.get(id))))

  function drawn() {
    const neighbours = [...Map.groupBy(relations, otherEnd)]
    const first = fairShare(neighbours, ([, [fact]]) => `${isOutgoing(fact)} ${fact.relation}`)
    const list = h("ul", { "aria-label": `The neighbours of ${centre.name}` }, first.map(row))
    function showAll() {
      list.replaceChildren(...neighbours.map(row))
      rest.remove()
      list.children[neighbours.findIndex((neighbour) => !first.includes(neighbour))].querySelector("a").focus()
    }
    const rest = h(
      "div.row",
      h("span.quiet", `${first.length} of ${number(neighbours.length)} neighbours are drawn.`),
      button("Show all", showAll),
    )
    return [
      h("div.picture", h("div.node.centre", h("span", label(centre))), list),
      first.length < neighbours.length && rest,
      h("p.quiet", "Click an arrow for the source of its fact."),
    ]
  }

  // A mention is only a link between pages. Mentions are listed apart, and folded away if there are other relations.
  const mentionList = (title, listed) =>
    listed.length > 0 &&
    h(
      "details.mentions",
      { open: !relations.length },
      h("summary", `${title} ${counted(listed.length, "other")}`),
      h(
        "ul",
        listed.map((fact) =>
          h(
            "li",
            place.link("a", otherEnd(fact), nameOf(otherEnd(fact))),
            " ",
            h("button.cite.quiet", opening(fact), "source"),
            doubtChip(fact),
          ),
        ),
      ),
    )
  return [
    relations.length > 0 && drawn(),
    mentionList("Mentions", mentions.filter(isOutgoing)),
    mentionList(
      "Mentioned by",
      mentions.filter((fact) => !isOutgoing(fact)),
    ),
  ]
}

// The rows to draw at first, in their order. Each kind takes its turn, so that fifty dependencies cannot hide one owner.
function fairShare(rows, kindOf) {
  const kinds = [...Map.groupBy(rows, kindOf).values()]
  const turns = kinds.flatMap((ofOneKind) => ofOneKind.map((row, turn) => ({ row, turn })))
  const taken = turns.sort((a, b) => a.turn - b.turn).slice(0, ROWS_AT_FIRST)
  return rows.filter((row) => taken.some((turn) => turn.row === row))
}
