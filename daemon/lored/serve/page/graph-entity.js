// One entity of the graph: its neighbours and properties on any day, and its timeline.
import { afterTyping, drawing } from "./daemon.js"
import { button, card, chip, counted, field, h, number, prose, put } from "./dom.js"
import { picture } from "./graph-picture.js"
import { showSources } from "./graph-sources.js"
import { doubtChip, periodOf, relationOf, wordsFor } from "./graph-words.js"

const MOST_FACTS = 500
const DAY = 86_400_000

const dayOf = (time) => new Date(time).toISOString().slice(0, 10)
const numberOf = (day) => Date.parse(day) / DAY
const isDay = (text) => /^[1-9]\d{3}-\d\d-\d\d$/.test(text) && !isNaN(numberOf(text)) && dayOf(text) === text
const existsOn = (entity, day) => (entity.valid_from ?? "") <= day && day < (entity.valid_to ?? "A")
const cutNotice = (what) =>
  h("p.quiet", `${what} only ${number(MOST_FACTS)} facts. `, prose("`lorectl graph history` takes a higher `--limit`."))

export async function entityView(place) {
  const askFor = (view, fields) =>
    place.ask("graph", { view, entity: place.chosen.entity, limit: MOST_FACTS, ...fields })
  const [everRelated, everTrue] = await Promise.all([
    askFor("neighbours", { ever: true }),
    askFor("entity", { ever: true }),
  ])
  const [centre] = everRelated.entities
  const words = wordsFor(everRelated.entities)
  const changes = changesIn(everTrue.facts, words.byId)
  const today = dayOf(Date.now() - new Date().getTimezoneOffset() * 60_000)
  const chosenDay = () => place.chosen.day ?? today
  if (!isDay(chosenDay())) place.keep({ day: undefined })

  const days = [today, chosenDay(), centre.valid_from, centre.valid_to, ...changes.map(({ day }) => day)]
  const dayNumbers = days.filter(Boolean).map(numberOf)
  const slider = h("input", {
    type: "range",
    "aria-label": "Move through time",
    min: Math.min(...dayNumbers) - 30,
    max: Math.max(...dayNumbers),
    oninput: () => choose(dayOf(slider.value * DAY)),
  })
  const dateField = h("input", { type: "date", oninput: () => isDay(dateField.value) && choose(dateField.value) })
  const [neighbours, properties] = [h("div"), h("div")]
  const timeline = h("ol.timeline.changes")
  const [drawNeighbours, drawProperties] = [drawing(neighbours), drawing(properties)]
  const open = (fact, title) => showSources(neighbours.closest(".split"), place, centre, fact, title)
  const cite = (fact, label) => [
    h("button.cite", { type: "button", onclick: () => open(fact, words.sentence(fact)) }, label),
    doubtChip(fact),
  ]

  function setControls() {
    const day = chosenDay()
    // Setting a date field's value would interrupt someone who is typing in it.
    if (dateField.value !== day) dateField.value = day
    slider.value = numberOf(day)
    slider.ariaValueText = day
    changes.forEach((change, index) => timeline.children[index].classList.toggle("later", change.day > day))
  }

  // The daemon chooses each day's facts, so a list that has to be cut is cut from those of that day.
  function drawDay() {
    const day = chosenDay()
    if (!existsOn(centre, day)) {
      const absent = `${centre.name} is not in the graph on ${day}. It holds ${periodOf(centre)}.`
      return Promise.all([
        drawNeighbours(async () => h("p.notice.warn", absent)),
        drawProperties(async () => h("p.quiet", "None on this day.")),
      ])
    }
    return Promise.all([
      drawNeighbours(async () => {
        const related = await askFor("neighbours", { as_of: day })
        if (!related.facts.length) return h("p.quiet", `${centre.name} has no relations on ${day}.`)
        return [picture(related, place, open), related.cut && cutNotice("This picture has")]
      }),
      drawProperties(async () => {
        const { facts } = await askFor("entity", { as_of: day })
        const own = facts.filter((fact) => !fact.object)
        return [propertyList(own, cite), own.length === MOST_FACTS && cutNotice("This list has")]
      }),
    ])
  }

  // Browsers limit how often an address may change, so it too waits until the slider has come to rest.
  const settle = afterTyping(() => {
    place.keep({})
    drawDay()
  })
  function choose(day) {
    place.chosen.day = day === today ? undefined : day
    setControls()
    settle()
  }

  put(
    timeline,
    changes.map(({ day, change, fact }) =>
      h(
        "li",
        h("p.meta", h("strong", day), chip(change, change === "ended" ? "warn" : "kind")),
        h("p", cite(fact, words.sentence(fact))),
      ),
    ),
  )
  setControls()
  await drawDay()
  const remarks = [periodOf(centre), centre.aliases.length > 0 && `also called ${centre.aliases.join(", ")}`]
  return [
    h("h1.heading", centre.name, " ", chip(centre.type, "kind")),
    h(
      "p.quiet",
      h("code", centre.id),
      remarks.filter(Boolean).map((remark) => ` · ${remark}`),
      " · ",
      h("button.cite", { type: "button", onclick: () => open(null, centre.name) }, "Where it comes from"),
    ),
    h(
      "div.split",
      h(
        "div.card",
        h(
          "div.days",
          field("As of", dateField),
          slider,
          button("Today", () => choose(today)),
        ),
        neighbours,
      ),
      h(
        "aside",
        card("Properties", properties),
        card(
          ["Timeline ", changes.length > 0 && h("span.quiet", counted(changes.length, "change"))],
          changes.length ? timeline : h("p.quiet", "None of its facts has a date."),
          everTrue.cut && cutNotice("The timeline is drawn from"),
        ),
      ),
    ),
  ]
}

// The days on which facts began and ended, latest first. A relation holds only while both of its entities exist.
function changesIn(facts, entitiesById) {
  const changes = []
  for (const fact of facts.filter(({ relation }) => relation !== "mentions")) {
    const limits = fact.object ? [fact, entitiesById.get(fact.subject), entitiesById.get(fact.object)] : [fact]
    const sorted = (name) => limits.flatMap((limit) => limit?.[name] ?? []).sort()
    const [began, ended] = [sorted("valid_from").at(-1), sorted("valid_to")[0]]
    if (began && ended && ended <= began) continue
    if (began) changes.push({ day: began, change: "began", fact })
    if (ended) changes.push({ day: ended, change: "ended", fact })
  }
  return changes.sort((a, b) => b.day.localeCompare(a.day))
}

function propertyList(properties, cite) {
  if (!properties.length) return h("p.quiet", "None on this day.")
  return h(
    "dl",
    [...Map.groupBy(properties, relationOf)].map(([name, facts]) => [
      h("dt", name),
      h(
        "dd",
        facts.map((fact) => h("p", fact.value, " ", cite(fact, h("span.quiet", "source")))),
      ),
    ]),
  )
}
