// One item of the inbox, shown in full. The words for what each verdict does all come from the daemon.
import { diff } from "./diff.js"
import { address, button, chip, counted, h, prose } from "./dom.js"

const MOST_SIDES_OPEN = 4

export const placeName = (scope) =>
  scope === "global" ? "All projects" : scope.replace(/^\w+::/, "").replace("::", ", branch ")

// The text that stands for an item in a list. For a proposed change, that is the new one.
export function excerptOf(item) {
  const { text } = (item.kind === "proposal" && item.sides[1]) || item
  // A fix is of no use without its steps, which come last.
  const most = item.memory_kind === "fix" ? 600 : 200
  return text.length > most ? `${text.slice(0, most)}…` : text
}

// `editor` is the form of an open edit. `decide` and `edit` are the handlers for the buttons.
export function itemCard(item, { editor, decide, edit }) {
  const where = item.scope ? placeName(item.scope) : item.source
  const store = item.memory?.split("@")[1]
  return h(
    "section.card.detail",
    { tabindex: -1, "aria-label": item.heading, "data-item": item.id },
    h(
      "p.meta",
      chip(item.heading, "kind"),
      h("span", where),
      store && h("span", store === "device" ? "on this device only" : `in the ${store} store`),
      item.memory &&
        h("a", { href: address("/memory", { address: item.memory }), title: item.source }, "Open the memory"),
      item.scope && !item.memory && h("span", `Source: ${item.source}`),
    ),
    item.sides.length ? sides(item) : h("p.text.lead", item.text),
    h(
      "ul.reasons",
      item.reasons.map((reason) => h("li", prose(reason))),
    ),
    editor ??
      h(
        "div.choices",
        choice("Approve", "a", item.approve, (event) => decide("approve", event), "primary"),
        choice("Reject", "r", item.reject, (event) => decide("reject", event)),
        item.edit && choice("Edit", "e", { label: "Change the text first", effect: "" }, edit),
      ),
  )
}

const choice = (verb, key, { label, effect }, onclick, style) => [
  button([verb, h("kbd", key)], onclick, { class: style }),
  h("p", h("strong", `${label}. `), effect),
]

// Only a text that Approve drops is ever struck out.
function sides(item) {
  const kept = item.sides.find((side) => !side.goes_if_approved)
  const dropped = item.sides.find((side) => side.goes_if_approved)
  const isSeveralMemories = item.kind === "duplicate" || item.kind === "contradiction"
  const cards = item.sides.map((side, index) =>
    h(
      `div.side.${side.goes_if_approved ? "goes" : "stays"}`,
      h("h3", isSeveralMemories ? `${["First", "Second"][index] ?? index + 1}: ${placeOf(side.label)}` : side.label),
      h("p.fate", side.fate),
      side.goes_if_approved ? diff(side.text, kept.text, "ins") : diff(dropped.text, side.text, "del"),
    ),
  )
  const rest = cards.splice(MOST_SIDES_OPEN)
  return [
    h("div.sides", cards),
    rest.length > 0 &&
      h("details.more", h("summary", counted(rest.length, "more memory", "more memories")), h("div.sides", rest)),
  ]
}

// The scope in a memory's address, in words.
function placeOf(label) {
  const parts = label.split("::")
  return placeName(parts.slice(0, { global: 1, branch: 3 }[parts[0]] ?? 2).join("::"))
}

export function editorFor(item, text, { change, save, cancel }) {
  const area = h("textarea", { rows: 5, "aria-label": "Text", required: true, oninput: () => change(area.value) })
  area.value = text
  const onsubmit = (event) => (event.preventDefault(), save(area.value))
  function onkeydown(event) {
    if (event.key === "Escape") cancel()
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) form.requestSubmit()
  }
  const form = h(
    "form",
    { onsubmit, onkeydown },
    area,
    h("p.effect", item.edit.effect),
    h(
      "div.row.actions",
      h("button.primary", item.edit.label, h("kbd", "Ctrl+Enter")),
      button(["Cancel", h("kbd", "Esc")], cancel),
    ),
  )
  return form
}
