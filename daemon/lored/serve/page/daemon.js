// Asking the daemon, by the same operations as every other client.
import { failure, put } from "./dom.js"

export async function ask(operation, fields = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(fields) }
  const response = await fetch(`/v1/${operation}`, request).catch(() => {
    throw new Error("Lore has stopped. Run `lorectl ui` again.")
  })
  const reply = await response.json()
  if (!response.ok) throw Object.assign(new Error(reply.error.message), { code: reply.error.code })
  return reply
}

// Draws into a place. Of several draws that overlap, only the last shows.
export function drawing(place) {
  let latest = 0
  return async (content) => {
    const mine = ++latest
    place.setAttribute("aria-busy", "true")
    const drawn = await content().catch(failure)
    if (mine !== latest) return
    put(place, drawn)
    place.removeAttribute("aria-busy")
    place.querySelector("[autofocus]")?.focus()
  }
}

let fading
export function toast(text) {
  const line = document.getElementById("toast")
  line.textContent = text
  clearTimeout(fading)
  fading = setTimeout(() => (line.textContent = ""), 3_000 + 40 * text.length)
}

// A handler that changes something. It does not run twice at once, and a failure is shown.
export function acting(work) {
  let busy = false
  return async (event) => {
    event?.preventDefault()
    if (busy) return
    busy = true
    await work(event).catch((error) => toast(error.message))
    busy = false
  }
}

export function go(to) {
  history.pushState(null, "", to)
  dispatchEvent(new PopStateEvent("popstate"))
}

export function afterTyping(work) {
  let timer
  return () => (clearTimeout(timer), (timer = setTimeout(work, 120)))
}
