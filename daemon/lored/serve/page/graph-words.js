// How the graph's view words entities and facts.
import { chip } from "./dom.js"

export const relationOf = (fact) => fact.relation.replaceAll("_", " ")
export const isDoubted = (fact) => fact.status !== "merged"
export const doubtChip = (fact) => isDoubted(fact) && [" ", chip("doubted", "warn")]

export const periodParts = ({ valid_from: from, valid_to: to }) =>
  [from && `from ${from}`, to && `until ${to}`].filter(Boolean)
export const periodOf = (factOrEntity) => periodParts(factOrEntity).join(" ")

// Returns a test of whether another of these entities has the same name as a given one.
export function namesakesIn(entities) {
  const byName = Map.groupBy(entities, ({ name }) => name.toLowerCase())
  return ({ name }) => byName.get(name.toLowerCase()).length > 1
}

// Returns functions that look up these entities by id, name one so that it can be told apart, and word a fact.
export function wordsFor(entities) {
  const byId = new Map(entities.map((entity) => [entity.id, entity]))
  const hasNamesake = namesakesIn([...byId.values()])
  function nameOf(id) {
    const entity = byId.get(id)
    if (!entity) return id
    return hasNamesake(entity) ? `${entity.name} (${id})` : entity.name
  }
  const sentence = (fact) =>
    fact.object
      ? `${nameOf(fact.subject)} ${relationOf(fact)} ${nameOf(fact.object)}`
      : `${nameOf(fact.subject)}'s ${relationOf(fact)}: ${fact.value}`
  return { byId, hasNamesake, nameOf, sentence }
}
