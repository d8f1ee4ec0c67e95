// Writing a new memory or editing one: saving, drafts, and what happens when someone else was quicker.
import { acting, ask, drafts, folderFor, folderOf } from "./daemon.js"
import { diff } from "./diff.js"
import { button, failure, h, listed, memoryAddress, put } from "./dom.js"
import { fillIn, formFields, requestFields, showFieldsThatApply, valuesOf, withLabels } from "./memory-form.js"
import { KINDS, isShared, told } from "./memory-words.js"

const oneLine = (text) => text.normalize().trim().replace(/\s+/g, " ")

// Returns only the edited fields. Tags are compared one by one, so that a tag with a comma in it is not split.
function edits(memory, before, after) {
  const edited = Object.entries(after).filter(([name, value]) => value !== before[name])
  const fields = requestFields(Object.fromEntries(edited))
  if (!("tags" in fields)) return fields
  const [had, has] = [listed(before.tags), fields.tags]
  const kept = memory.tags.filter((tag) => listed(tag).every((part) => has.includes(part) || !had.includes(part)))
  return { ...fields, tags: [...kept, ...has.filter((tag) => !had.includes(tag))] }
}

async function withSameText(text, scope, cwd) {
  const start = text.trim().split("\n")[0].trim().slice(0, 200)
  const { hits } = await ask("recall", { query: start, literal: true, all: true, limit: 200, scope, cwd })
  const ids = hits.filter((hit) => KINDS.includes(hit.kind) && !hit.in_document).map(({ id }) => id)
  const { items = [] } = ids.length ? await ask("read", { ids, preview: true, cwd }) : {}
  return items.find((item) => oneLine(item.text) === oneLine(text) && item.status !== "rejected")
}

// Saves a new memory, unless that would change one that is there already.
async function create({ key: typedKey, ...values }) {
  const { scope, ...fields } = requestFields(Object.fromEntries(Object.entries(values).filter(([, value]) => value)))
  const key = typedKey.trim() || null
  const cwd = await folderOf(scope)
  const holder = key
    ? (await ask("list", { scope, key, all: true, cwd })).items[0]
    : await withSameText(fields.text, scope, cwd)
  if (!holder) return ask("remember", { scope, key, cwd, ...fields })
  const state = holder.status === "active" ? "" : `, and is ${holder.status}`
  const message = key
    ? `That key is taken in ${scope}. Choose another.`
    : `That text is saved already in ${scope}, as a ${holder.kind}${state}. Nothing was changed.`
  const more = h("a", { href: memoryAddress(holder.id, scope) }, "Open that memory")
  throw Object.assign(new Error(message), { more })
}

// The scopes that have memories, and those of the projects that agents have worked in.
async function knownScopes() {
  const [{ scopes }, { projects }] = await Promise.all([ask("scopes"), ask("projects")])
  return [...scopes, ...projects].map(({ scope }) => scope)
}

// `latest` is the memory to edit, or null for a new one, which starts in `scope`.
export async function editor(latest, saved, cancel, scope = "global") {
  const name = latest?.id ?? "new"
  // The form is filled from `memory`. Saving overwrites `seen`, the latest version that the user has been shown.
  const { item: memory = latest, typed = {} } = drafts.get(name) ?? {}
  let seen = memory
  const problem = h("div")
  const isEdited = () => Object.entries(valuesOf(form)).some(([fieldName, value]) => value !== initial[fieldName])
  const close = () => (drafts.delete(name), cancel())

  async function revise() {
    const cwd = await folderFor(seen)
    const fields = edits(seen, initial, valuesOf(form))
    try {
      return await ask("revise", { id: memory.id, if_revision: seen.revisions, cwd, ...fields })
    } catch (error) {
      const [current] = error.code === "conflict" ? (await ask("read", { ids: [memory.id], cwd })).items : [seen]
      if (current.revisions === seen.revisions) throw error
      const more =
        current.text !== seen.text && h("div.side", h("h3", "What has changed"), diff(seen.text, current.text))
      seen = current
      throw Object.assign(new Error("It was changed while you were editing. Save again to put your edits over that."), {
        more,
      })
    }
  }

  const onsubmit = acting(async () => {
    if (memory && !isEdited()) return close()
    // Lock the form while saving, since anything typed meanwhile would be lost.
    const typable = [...form.querySelectorAll("input, textarea")]
    typable.forEach((control) => (control.readOnly = true))
    try {
      const receipt = told(await (memory ? revise() : create(valuesOf(form))))
      drafts.delete(name)
      await saved(receipt)
    } catch (error) {
      put(problem, failure({ message: withLabels(error.message, form) }), error.more)
      typable.forEach((control) => (control.readOnly = false))
    }
  })
  function oninput() {
    showFieldsThatApply(form)
    if (isEdited()) drafts.set(name, { item: memory, typed: valuesOf(form) })
    else drafts.delete(name)
  }
  const form = h(
    "form.editor",
    {
      onsubmit,
      oninput,
      onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit(),
    },
    h("h1", memory ? `Edit ${memory.label ?? `this ${memory.kind}`}` : "New memory"),
    memory && isShared(memory) && h("p.quiet", `Your edit goes to the team store ${memory.store}, for the whole team.`),
    formFields(memory, memory ? [] : await knownScopes(), scope),
    problem,
    h("div.row", h("button.primary", "Save"), button("Cancel", close)),
  )
  const initial = valuesOf(form)
  fillIn(form, typed)
  showFieldsThatApply(form)
  return form
}
