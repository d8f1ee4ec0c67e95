// The fields of the form for a memory, and how what was typed in them becomes a request.
import { field, h, listed, select } from "./dom.js"
import { RULE_FILES } from "./memory-words.js"

// The kinds that the form offers. The other kinds need fields that the form does not have.
const WRITABLE = ["lesson", "note", "rule", "decision", "task", "fix"]
const OTHER_REPOSITORY = "other"
const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean)
// A command or a path may have a comma in it, so each is on a line of its own.
const PARSERS = { tags: listed, triggers: listed, commands: lines, paths: lines }

const input = (name, value, placeholder) => h("input", { name, value, placeholder })
const list = (name, values = [], placeholder) => h("textarea", { name, rows: 2, placeholder }, values.join("\n"))
const choice = (name, checked, label, explanation) =>
  h("label.choice", h("input", { type: "checkbox", name, checked }), h("span", label, h("small", explanation)))

// `memory` is null for a new memory, which gets a choice of `scopes`.
export function formFields(memory, scopes, chosenScope) {
  const details = memory?.details ?? {}
  const hasTitle = memory && !memory.text.startsWith(memory.title.replace(/…$/, ""))
  const followsFile = memory?.store === RULE_FILES
  const placeholder = "What should the next session know? Quote an error's exact words."
  const text = h("textarea", { name: "text", rows: 6, required: true, autofocus: true, placeholder }, memory?.text)
  const scopeChoices = [...new Set(["global", ...scopes, chosenScope]), [OTHER_REPOSITORY, "Another repository…"]]
  return [
    h(
      "fieldset",
      { disabled: followsFile },
      field("Text", text),
      h(
        "div.filters",
        !memory && field("Scope", select("scope", scopeChoices, chosenScope)),
        field("Kind", select("kind", [...new Set([...WRITABLE, memory?.kind ?? "lesson"])], memory?.kind)),
        field("Title", input("title", hasTitle && memory.title, "From the text")),
        !memory && field("Key", input("key", "", "From the text")),
        field("Tags", input("tags", memory?.tags.join(", "), "a, b")),
      ),
    ),
    !memory &&
      h(
        "fieldset",
        { name: "forOtherRepository" },
        field("Repository", h("input", { name: "repository", required: true, placeholder: "owner/name" })),
      ),
    h(
      "fieldset.card",
      { name: "forRule" },
      h("h2", "When the rule is sent"),
      h(
        "div.pair",
        field("Triggers", input("triggers", details.triggers?.join(", "), "Words of tasks: deploy, release")),
        !followsFile && field("Evidence", input("evidence", details.evidence, "Why it holds")),
        field("Commands", list("commands", details.commands, "One a line: git push --force")),
        !followsFile && field("Paths", list("paths", memory?.paths, details.section ?? "One a line: src/billing/**")),
      ),
      choice("always", details.always, "Always", "Send it whatever the task is."),
      choice("before", details.before, "Read before acting", "Hold its command or edit once, until it has been read."),
      choice("guard", details.guard, "Guard", "Refuse its commands. If it has none, refuse edits of its files."),
      h("fieldset", { name: "forGuard" }, field("What to do instead", input("instead", details.instead))),
    ),
  ]
}

// Shows the fields that apply to what is chosen now. The others are disabled, so that they are not sent.
export function showFieldsThatApply({ elements }) {
  const applies = {
    forOtherRepository: elements.scope?.value === OTHER_REPOSITORY,
    forRule: elements.kind.value === "rule",
    forGuard: elements.guard.checked,
  }
  for (const [name, isShown] of Object.entries(applies))
    if (elements[name]) elements[name].hidden = elements[name].disabled = !isShown
}

const valueProperty = (control) => (control.type === "checkbox" ? "checked" : "value")

export function valuesOf(form) {
  const controls = [...form.querySelectorAll(":is(input, textarea, select):enabled")]
  return Object.fromEntries(controls.map((control) => [control.name, control[valueProperty(control)]]))
}

export function fillIn({ elements }, values) {
  for (const [name, value] of Object.entries(values)) elements[name][valueProperty(elements[name])] = value
}

// Turns the form's values into the fields of a request.
export function requestFields({ repository, ...values }) {
  if (repository != null) values.scope = scopeOfRepository(repository.trim())
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, PARSERS[name]?.(value) ?? value]))
}

function scopeOfRepository(name) {
  const path = name.replace(/^repo::/, "")
  if (!/^[^:/\s*]+(\/[^:/\s*]+)+$/.test(path))
    throw new Error("Write the Repository as its remote names it, in the form owner/name, such as acme/shop.")
  return `repo::${path.toLowerCase()}`
}

// The daemon names a field between backticks. This puts the label of the form's control in its place.
export const withLabels = (message, { elements }) =>
  message.replace(/`(\w+)`/g, (quoted, name) => {
    const label = elements[name]?.labels?.[0]?.querySelector("span").firstChild.textContent
    return label ? `“${label}”` : quoted
  })
