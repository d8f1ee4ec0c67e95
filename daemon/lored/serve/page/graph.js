// An entity's neighbourhood on any day, and its timeline.
import { afterTyping, ask, drawing } from "./daemon.js"
import { address, card, chip, command, empty, facts, failure, field, h, prose, put, svg } from "./dom.js"

const MOST_DRAWN = 16
const MOST_FACTS = 300
const DAY = 86_400_000

const link = (id) => address("/graph", { entity: id })
const holds = (item, day) => (item.valid_from ?? "") <= day && day < (item.valid_to ?? "9")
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
          entities.map((item) => h("li", h("a.button", { href: link(item.id) }, item.name, chip(item.type)))),
        )
      if (search.value.trim()) return empty("No entity has that in its name")
      return empty(
        "The graph is empty",
        "A page with a type in its front matter becomes an entity, and its links become facts. Point Lore at your documents:",
        command("lorectl watch add docs"),
        ["Or tell it a fact: ", command("lorectl graph assert team:payments owns service:checkout")],
      )
    })
  const [shown] = await Promise.all([query.entity && entity(query.entity).catch(failure), suggest()])
  return [!query.entity && h("h1", "Graph"), h("div.row", search), names, shown]
}

async function entity(id) {
  const [around, history] = await Promise.all([
    ask("graph", { view: "neighbours", entity: id, ever: true, scope: "*", limit: MOST_FACTS }),
    ask("graph", { view: "history", entity: id, scope: "*", limit: MOST_FACTS }),
  ])
  const [centre, ...others] = around.entities
  const today = dayOf(Date.now() - new Date().getTimezoneOffset() * 60_000)
  const present = new Set(
    around.facts.filter((item) => holds(item, today)).flatMap((item) => [item.subject, item.object]),
  )
  // If not all neighbours can be drawn, prefer those whose relation holds today.
  if (others.length > MOST_DRAWN) others.sort((a, b) => present.has(b.id) - present.has(a.id))
  const days = [
    today,
    ...[...history.facts, ...around.facts].flatMap((item) => [item.valid_from, item.valid_to]).filter(Boolean),
  ].sort()
  const [first, last] = [Date.parse(days[0]) / DAY - 30, Date.parse(days.at(-1)) / DAY]
  const slider = h("input", {
    type: "range",
    min: first,
    max: last,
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
    .flatMap((item) =>
      [
        [item.valid_from, "began", item],
        [item.valid_to, "ended", item],
      ].filter(([day]) => day),
    )
    .sort(([a], [b]) => b.localeCompare(a))
  const nameOf = (id) => around.entities.find((item) => item.id === id)?.name ?? id
  const said = (item) =>
    `${nameOf(item.subject)} ${item.relation.replaceAll("_", " ")} ${nameOf(item.object) ?? item.value}`

  function show() {
    const day = dayOf(slider.value * DAY)
    shownDay.textContent = slider.ariaValueText = day === today ? `${day} (today)` : day
    put(picture, drawn(centre, others.slice(0, MOST_DRAWN), around.facts, day))
    const values = {}
    for (const item of history.facts.filter((fact) => !fact.object && holds(fact, day)))
      (values[` ${item.relation.replaceAll("_", " ")}`] ??= []).push(item.value)
    put(
      properties,
      facts({
        ...Object.fromEntries(Object.entries(values).map(([name, item]) => [name, item.join(", ")])),
        Aliases: centre.aliases.join(", "),
        Sources: centre.sources.join(", "),
      }),
    )
    put(
      timeline,
      dated.map(([on, change, item]) =>
        h(
          on > day ? "li.later" : "li",
          h("p.meta", h("strong", on), chip(change, change === "ended" ? "warn" : "kind")),
          h("p", said(item)),
          h("p.quiet", item.sources[0]),
        ),
      ),
    )
  }
  show()
  const cut =
    (around.cut || others.length > MOST_DRAWN) &&
    h("p.quiet", prose(`Only ${MOST_DRAWN} neighbours are drawn. \`lorectl graph neighbours\` lists them all.`))
  const partial =
    history.cut &&
    h(
      "p.quiet",
      prose(`The properties and the timeline are from only ${MOST_FACTS} of its facts. See \`lorectl graph history\`.`),
    )
  return [
    h("h1", centre.name, " ", chip(centre.type, "kind")),
    h(
      "div.split",
      h("div.card", picture, cut, partial, field(["As of ", shownDay], slider)),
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
  const node = (item, x, y, classes) => {
    const name = clipped(item.name, 20)
    const width = Math.max(name.length, item.type.length) * 7.4 + 26
    return svg(
      `a.node${classes}`,
      { href: link(item.id), "aria-label": `${item.name}, ${item.type}` },
      svg("rect", { x: x - width / 2, y: y - 21, width, height: 42, rx: 10 }),
      svg("text", { x, y: y - 2 }, name),
      svg("text.type", { x, y: y + 13 }, item.type),
    )
  }
  const [width, height] = innerWidth > 760 ? [760, 440] : [400, 520]
  const [cx, cy] = [width / 2, height / 2]
  const spokes = others.map((item, at) => {
    const angle = (2 * Math.PI * at) / others.length - 0.5
    const [dx, dy] = [Math.cos(angle) * (cx - width / 6.5), Math.sin(angle) * (cy - 34)]
    const held = relations.filter((fact) => [fact.subject, fact.object].includes(item.id) && holds(fact, day))
    const point = (share) => `${cx + dx * share},${cy + dy * share}`
    const shares = held[0]?.subject === item.id ? [1, 0.4, 0] : [0, 0.4, 1]
    const label = clipped([...new Set(held.map((fact) => fact.relation.replaceAll("_", " ")))].join(", "), 22)
    return [
      held.length > 0 &&
        svg(
          "g.edge",
          svg("polyline", { points: shares.map(point).join(" "), "marker-mid": "url(#arrow)" }),
          svg("text", { x: cx + dx * 0.6, y: cy + dy * 0.6 + 4 }, label),
        ),
      node(item, cx + dx, cy + dy, held.length ? "" : ".absent"),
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
    spokes.map(([, item]) => item),
    node(centre, cx, cy, ".centre"),
  )
}
