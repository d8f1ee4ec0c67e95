// The graph's view: the choice of a scope, the search for an entity, and what to say if there is none.
import { afterTyping, ask, drawing, go } from "./daemon.js"
import { address, button, chip, command, counted, empty, failure, field, h, number, select } from "./dom.js"
import { entityView } from "./graph-entity.js"
import { namesakesIn } from "./graph-words.js"

const NAMES_AT_FIRST = 40
const MOST_NAMES = 2_560
const EXAMPLE = `# Checkout

Owner: Platform team

## Dependencies
- Ledger
- [Passport](passport.md)`

export async function graph(query, onKey, leftView) {
  const { scopes } = await ask("graph_scopes")
  const projects = scopes.filter(({ scope }) => scope !== "global")
  // Two projects may each have an entity of one name, so the view never shows all scopes at once.
  const scope = query.scope && query.scope !== "*" ? query.scope : defaultScope(projects, scopes)
  const place = placeIn({ scope, day: query.day, entity: query.entity }, leftView)
  place.keep({})

  const choices = [...new Set([...projects.map((project) => project.scope), scope, "global"])]
  const chooser = select(
    "scope",
    choices.map((name) => [name, name === "global" ? "global only" : `${name} and global`]),
    scope,
  )
  chooser.addEventListener("change", () => go(place.address({ scope: chooser.value })))
  const names = h("div")
  const draw = drawing(names)
  const search = h("input", {
    type: "search",
    placeholder: "A service, team, person or decision",
    autofocus: !query.entity,
    oninput: afterTyping(() => suggest()),
  })
  const suggest = (limit = NAMES_AT_FIRST) =>
    draw(async () => {
      const text = search.value.trim()
      if (query.entity && !text) return null
      const { entities, cut } = await place.ask("graph", { view: "names", query: text, limit })
      if (!entities.length)
        return text ? empty("No entity has that in its name", `Lore looked in ${scope}.`) : nothingIn(scope, scopes)
      const cutNotice = h(
        "div.row",
        h("span.quiet", `Only ${number(entities.length)} are shown. Type part of a name to find the others.`),
        limit < MOST_NAMES && button("Show more", () => suggest(4 * limit), { name: "more" }),
      )
      return [nameList(entities, place), cut && cutNotice]
    })
  const notShown = (error) =>
    error.code === "not_found"
      ? failure(new Error(`Nothing in ${scope} is called ${query.entity}. Choose another scope, or search by name.`))
      : failure(error)
  const [shown] = await Promise.all([query.entity && entityView(place).catch(notShown), suggest()])
  return [
    !query.entity && h("h1", "Graph"),
    h("div.row.finder", field("Find an entity", search), field("Scope", chooser)),
    names,
    shown,
  ]
}

// The project with the most claims. One that has only documents is chosen only if nothing else has claims either.
function defaultScope(projects, scopes) {
  return (projects.find(({ claims }) => claims) ?? scopes[0])?.scope ?? "global"
}

// The reader's scope, day and entity. They are kept in the address, so that links, Back and a reload keep them too.
function placeIn(chosen, leftView) {
  const place = {
    chosen,
    address: (changes) => address("/graph", { ...chosen, ...changes }),
    ask: (operation, fields) => ask(operation, { scope: chosen.scope, with_global: true, ...fields }),
    link: (selector, entity, ...content) =>
      h(selector, { href: place.address({ entity }), "data-entity": entity }, content),
    keep(changes) {
      if (leftView.aborted) return
      Object.assign(chosen, changes)
      history.replaceState(null, "", place.address())
      for (const link of document.querySelectorAll("a[data-entity]"))
        link.setAttribute("href", place.address({ entity: link.dataset.entity }))
    },
  }
  return place
}

function nameList(entities, place) {
  const hasNamesake = namesakesIn(entities)
  const item = (entity) =>
    place.link("a.button", entity.id, entity.name, chip(entity.type), hasNamesake(entity) && h("code.quiet", entity.id))
  return h(
    "ul.names",
    entities.map((entity) => h("li", item(entity))),
  )
}

function nothingIn(scope, scopes) {
  const inView = scopes.filter((counts) => [scope, "global"].includes(counts.scope))
  const documents = inView.reduce((sum, counts) => sum + counts.documents, 0)
  const why = documents
    ? `Lore read ${counted(documents, "document")} here, and found no entity. Without a model it takes facts only from a page's structure, and not from its prose.`
    : ["Lore has read no document here. Point it at a folder: ", command("lorectl watch add docs")]
  return h(
    "div.empty",
    h("h2", "The graph is empty"),
    h("p", why),
    h("p", "Front matter, a labelled line, a list of dependencies or a link to another page gives facts:"),
    h("pre.text", EXAMPLE),
    h("p", "Or tell it a fact: ", command("lorectl graph assert team:payments owns service:checkout")),
    scopes.some((counts) => counts.claims && !inView.includes(counts)) && h("p", "Another scope has facts."),
  )
}
