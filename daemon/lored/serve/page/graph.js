// An entity's neighbourhood on any day, and its timeline.
import { afterTyping, ask, drawing } from "./daemon.js"
import { address, card, chip, command, empty, facts, failure, field, h, prose, put, svg } from "./dom.js"

const MOST_DRAWN = 16
const MOST_FACTS = 300
const DAY = 86_400_000

const link = (id) => address("/graph", { entity: id })
const holds = (fact, day) => (fact.valid_from ?? "") <= day && day < (fact.valid_to ?? "9")
const dayOf = (time) => new Date(time).toISOString().slice(0, 10)
const clipped = (text, size) => (text.length > size ? `${text.slice(0, size - 1)}…` : text)

export async function graph(query) {
  const names = h("div")
  const draw = drawing(names)
  const search = h("input", {
    type: "search",
    placeholder: "Find a service, team, person or decision",
    "aria-label": "Find an entity",
    autofocus: !query.entity,
    oninput: afterTyping(() => suggest()),
  })
  const suggest = () =>
    draw(async () => {
      if (query.entity && !search.value.trim()) return null
      const { entities } = await ask("graph", { view: "names", query: search.value, scope: "*", limit: 40 })
      if (entities.length)
        return h(
          "ul.names",
          entities.map((entity) => h("li", h("a.button", { href: link(entity.id) }, entity.name, chip(entity.type)))),
        )
      if (search.value.trim()) return empty("No entity has that in its name")
      return empty(
        "The graph is empty",
        "A page with a type in its front matter becomes an entity, and its links become facts. Point Lore at your documents:",
        command("lorectl watch add docs"),
        ["Or tell it a fact: ", command("lorectl graph assert team:payments owns service:checkout")],
      )
    })
  const [shown] = await Promise.all([query.entity && entityView(query.entity).catch(failure), suggest()])
  return [!query.entity && h("h1", "Graph"), h("div.row", search), names, shown]
}

async function entityView(id) {
  const [neighbourhood, history] = await Promise.all([
    ask("graph", { view: "neighbours", entity: id, ever: true, scope: "*", limit: MOST_FACTS }),
    ask("graph", { view: "history", entity: id, scope: "*", limit: MOST_FACTS }),
  ])
  const [centre, ...others] = neighbourhood.entities
  const today = dayOf(Date.now() - new Date().getTimezoneOffset() * 60_000)
  const present = new Set(
    neighbourhood.facts.filter((fact) => holds(fact, today)).flatMap((fact) => [fact.subject, fact.object]),
  )
  // If not all neighbours can be drawn, prefer those whose relation holds today.
  if (others.length > MOST_DRAWN) others.sort((a, b) => present.has(b.id) - present.has(a.id))
  const days = [
    today,
    ...[...history.facts, ...neighbourhood.facts].flatMap((fact) => [fact.valid_from, fact.valid_to]).filter(Boolean),
  ].sort()
  const [firstDay, lastDay] = [Date.parse(days[0]) / DAY - 30, Date.parse(days.at(-1)) / DAY]
  const slider = h("input", {
    type: "range",
    min: firstDay,
    max: lastDay,
    value: Date.parse(today) / DAY,
    oninput: () => show(),
  })
  const [shownDay, picture, properties, timeline] = [
    h("output"),
    h("div.picture"),
    h("div"),
    h("ol.timeline", { tabindex: 0 }),
  ]
  const dated = history.facts
    .flatMap((fact) =>
      [
        [fact.valid_from, "began", fact],
        [fact.valid_to, "ended", fact],
      ].filter(([day]) => day),
    )
    .sort(([a], [b]) => b.localeCompare(a))
  const nameOf = (id) => neighbourhood.entities.find((entity) => entity.id === id)?.name ?? id
  const said = (fact) =>
    `${nameOf(fact.subject)} ${fact.relation.replaceAll("_", " ")} ${nameOf(fact.object) ?? fact.value}`

  function show() {
    const day = dayOf(slider.value * DAY)
    shownDay.textContent = slider.ariaValueText = day === today ? `${day} (today)` : day
    put(picture, drawn(centre, others.slice(0, MOST_DRAWN), neighbourhood.facts, day))
    const values = {}
    for (const property of history.facts.filter((fact) => !fact.object && holds(fact, day)))
      (values[` ${property.relation.replaceAll("_", " ")}`] ??= []).push(property.value)
    put(
      properties,
      facts({
        ...Object.fromEntries(
          Object.entries(values).map(([name, propertyValues]) => [name, propertyValues.join(", ")]),
        ),
        Aliases: centre.aliases.join(", "),
        Sources: centre.sources.join(", "),
      }),
    )
    put(
      timeline,
      dated.map(([changeDay, change, fact]) =>
        h(
          changeDay > day ? "li.later" : "li",
          h("p.meta", h("strong", changeDay), chip(change, change === "ended" ? "warn" : "kind")),
          h("p", said(fact)),
          h("p.quiet", fact.sources[0]),
        ),
      ),
    )
  }
  show()
  const cutNotice =
    (neighbourhood.cut || others.length > MOST_DRAWN) &&
    h("p.quiet", prose(`Only ${MOST_DRAWN} neighbours are drawn. \`lorectl graph neighbours\` lists them all.`))
  const partialNotice =
    history.cut &&
    h(
      "p.quiet",
      prose(`The properties and the timeline are from only ${MOST_FACTS} of its facts. See \`lorectl graph history\`.`),
    )
  return [
    h("h1", centre.name, " ", chip(centre.type, "kind")),
    h(
      "div.split",
      h("div.card", picture, cutNotice, partialNotice, field(["As of ", shownDay], slider)),
      h(
        "aside",
        card("Properties", properties),
        card("Timeline", dated.length ? timeline : h("p.quiet", "None of its facts has a date.")),
      ),
    ),
  ]
}

// The neighbours keep their places on a ring, so that only what changes moves with the slider.
function drawn(centre, others, relations, day) {
  const node = (entity, x, y, classes) => {
    const name = clipped(entity.name, 20)
    const width = Math.max(name.length, entity.type.length) * 7.4 + 26
    return svg(
      `a.node${classes}`,
      { href: link(entity.id), "aria-label": `${entity.name}, ${entity.type}` },
      svg("rect", { x: x - width / 2, y: y - 21, width, height: 42, rx: 10 }),
      svg("text", { x, y: y - 2 }, name),
      svg("text.type", { x, y: y + 13 }, entity.type),
    )
  }
  const [width, height] = innerWidth > 760 ? [760, 440] : [400, 520]
  const [cx, cy] = [width / 2, height / 2]
  const spokes = others.map((neighbour, index) => {
    const angle = (2 * Math.PI * index) / others.length - 0.5
    const [dx, dy] = [Math.cos(angle) * (cx - width / 6.5), Math.sin(angle) * (cy - 34)]
    const held = relations.filter((fact) => [fact.subject, fact.object].includes(neighbour.id) && holds(fact, day))
    const point = (share) => `${cx + dx * share},${cy + dy * share}`
    const shares = held[0]?.subject === neighbour.id ? [1, 0.4, 0] : [0, 0.4, 1]
    const label = clipped([...new Set(held.map((fact) => fact.relation.replaceAll("_", " ")))].join(", "), 22)
    return [
      held.length > 0 &&
        svg(
          "g.edge",
          svg("polyline", { points: shares.map(point).join(" "), "marker-mid": "url(#arrow)" }),
          svg("text", { x: cx + dx * 0.6, y: cy + dy * 0.6 + 4 }, label),
        ),
      node(neighbour, cx + dx, cy + dy, held.length ? "" : ".absent"),
    ]
  })
  const arrow = svg(
    "marker",
    { id: "arrow", viewBox: "0 0 10 10", refX: 5, refY: 5, markerWidth: 7, markerHeight: 7, orient: "auto" },
    svg("path", { d: "M0 0L10 5L0 10z" }),
  )
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": `The neighbours of ${centre.name}` },
    svg("defs", arrow),
    spokes.map(([edge]) => edge),
    spokes.map(([, neighbourNode]) => neighbourNode),
    node(centre, cx, cy, ".centre"),
  )
}
