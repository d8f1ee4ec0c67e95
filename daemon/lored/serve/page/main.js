// Which view an address shows, and what all views share.
import { drawing, enter, go } from "./daemon.js"
import { explore } from "./explore.js"
import { graph } from "./graph.js"
import { health } from "./health.js"
import { inbox } from "./inbox.js"
import { memoryView } from "./memory.js"
import { overview } from "./overview.js"
import { sessions } from "./sessions.js"

const VIEWS = {
  "/": overview,
  "/explore": explore,
  "/memory": memoryView,
  "/inbox": inbox,
  "/graph": graph,
  "/sessions": sessions,
  "/health": health,
}
const main = document.getElementById("view")
const draw = drawing(main)
let leaving, shown

// A link from `lorectl link` has its query after a `#`. Links from the first release lead to Explore at `/`.
function normaliseAddress() {
  const query = location.hash.includes("=") ? `?${location.hash.slice(1)}` : location.search
  const path = location.pathname === "/" && query ? "/explore" : location.pathname
  if (path + query !== location.pathname + location.search || location.hash.includes("="))
    history.replaceState(history.state, "", path + query)
}

async function show() {
  normaliseAddress()
  if (shown === location.pathname + location.search && location.hash) return
  shown = location.pathname + location.search
  leaving?.abort()
  leaving = new AbortController()
  const { signal } = leaving
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.pathname === location.pathname.replace("memory", "explore") ? "page" : null
    if (link.ariaCurrent) document.title = `${link.textContent} · Lore`
  }
  const onKey = (handler) => addEventListener("keydown", handler, { signal })
  main.focus({ preventScroll: true })
  const query = Object.fromEntries(new URLSearchParams(location.search))
  await draw(async () => VIEWS[location.pathname](query, onKey, signal))
  if (signal.aborted) return
  scrollTo(0, 0)
  if (document.activeElement !== main) document.activeElement.scrollIntoView({ block: "nearest" })
}

addEventListener("popstate", show)
addEventListener("click", (event) => {
  const href = event.target.closest("a")?.getAttribute("href")
  if (!href?.startsWith("/") || event.ctrlKey || event.metaKey || event.shiftKey) return
  event.preventDefault()
  go(href)
})

const root = document.documentElement
root.dataset.theme = localStorage.theme ?? ""
document.getElementById("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"
  const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark"
  // Switching back means following the system again.
  localStorage.theme = root.dataset.theme = wanted === system ? "" : wanted
})

if (location.pathname === "/enter") {
  // If the token is refused, the first view's own call is refused too, and it shows what to do.
  history.replaceState(null, "", await enter().catch(() => "/"))
}
show()
