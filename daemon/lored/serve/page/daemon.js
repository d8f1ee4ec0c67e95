// Calls to the daemon, which use the same operations as every other client, and helpers that the views share.
import { address, failure, prose, put } from "./dom.js"
import { forPage } from "./wording.js"

// Calls carry a key from localStorage. It is read each time, since another tab may have been given a new one.
async function post(path, fields, { mayRetry = true } = {}) {
  const key = localStorage.loreKey ?? ""
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${key}` }
  const request = { method: "POST", headers, body: JSON.stringify(fields) }
  const stopped = () => Promise.reject(new Error("Lore has stopped. Run `lorectl start`, and reload this page."))
  const response = await fetch(path, request).catch(stopped)
  if (response.status === 401 && mayRetry && localStorage.loreSeed) {
    localStorage.loreKey = await keyFor(response.headers.get("Lore-Run"))
    if (localStorage.loreKey !== key) return post(path, fields, { mayRetry: false })
  }
  const reply = await response.json().catch(stopped)
  if (response.status === 401) throw new Error(notLetIn())
  if (!response.ok) throw Object.assign(new Error(forPage(reply.error.message)), { code: reply.error.code })
  return reply
}

// A key lasts for one run of the daemon. The next run's is derived from the seed, which never leaves the browser.
async function keyFor(run) {
  const bytes = (text) => new TextEncoder().encode(text)
  const algorithm = { name: "HMAC", hash: "SHA-256" }
  const seed = await crypto.subtle.importKey("raw", bytes(localStorage.loreSeed), algorithm, false, ["sign"])
  const key = new Uint8Array(await crypto.subtle.sign("HMAC", seed, bytes(run)))
  return [...key].map((byte) => byte.toString(16).padStart(2, "0")).join("")
}

function notLetIn() {
  // The address is encoded anew, so that nothing in it can end the shell's quotes.
  const link = address(location.origin + location.pathname, Object.fromEntries(new URLSearchParams(location.search)))
  return `This browser has not been let in. To open this view, run in a terminal: \`lorectl ui '${link}'\``
}

export const ask = (operation, fields = {}) => post(`/v1/${operation}`, fields)

// Exchanges the token in the address for a key, and returns the view that the token leads to.
export async function enter() {
  const { key, seed, view } = await post(`/enter${location.search}`, {})
  if (key) Object.assign(localStorage, { loreKey: key, loreSeed: seed })
  return view
}

// Returns the project folder for a scope or a memory's address. Calls need it as `cwd` to reach a repository's files.
export async function folderOf(name) {
  if (!/^(repo|project)::/.test(name)) return undefined
  const { projects } = await ask("projects", { archived: true })
  return projects.find(({ scope }) => `${name}::`.startsWith(`${scope}::`))?.root
}

// Returns the `cwd` to send when changing a memory, so that its file in a repository, if any, changes too.
export const folderFor = async (memory) =>
  memory.published || ["repo", "rule_files"].includes(memory.store)
    ? ((await folderOf(memory.scope)) ?? memory.provenance?.cwd)
    : undefined

// Unsaved edits. They survive a change of view, and the browser asks before closing a tab that has some.
export const drafts = new Map()
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault())

// Returns a function that fills `place` with the result of an async callback. If calls overlap, only the last shows.
export function drawing(place) {
  let latest = 0
  return async (content) => {
    const callNumber = ++latest
    place.setAttribute("aria-busy", "true")
    const drawn = await content().catch(failure)
    if (callNumber !== latest) return
    const focused = place.contains(document.activeElement) && document.activeElement
    put(place, drawn)
    place.removeAttribute("aria-busy")
    // If the focus was in the old content, move it to the new control with the same name, or else to the first.
    const stops = focused && focused !== place ? [...place.querySelectorAll("a, button")] : []
    const sameControl = focused.name && stops.find(({ name }) => name === focused.name)
    ;(place.querySelector("[autofocus]") || sameControl || stops[0])?.focus()
  }
}

let fadeTimer
export function toast(text, { failed = false } = {}) {
  const line = put(document.getElementById("toast"), prose(text))
  line.classList.toggle("failed", failed)
  clearTimeout(fadeTimer)
  fadeTimer = setTimeout(() => put(line), (failed ? 10_000 : 3_000) + 40 * text.length)
}

// Wraps `work` as an event handler that never runs twice at once, and shows any error in a toast.
export function acting(work) {
  let busy = false
  return async (event, ...args) => {
    event?.preventDefault()
    // Ignore the second click of a double click, which would hit whatever the first has drawn in the same spot.
    if (busy || event?.detail > 1) return
    busy = true
    await work(...args).catch((error) => toast(error.message, { failed: true }))
    busy = false
  }
}

export function go(url) {
  history.pushState(null, "", url)
  dispatchEvent(new PopStateEvent("popstate"))
}

export function afterTyping(work) {
  let timer
  return () => (clearTimeout(timer), (timer = setTimeout(work, 120)))
}
