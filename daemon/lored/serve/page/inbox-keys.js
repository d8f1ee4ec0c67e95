// The inbox's shortcuts, and the guards that keep a key from deciding what the user has not read.
import { toast } from "./daemon.js"

// After a letter that is no shortcut, the user is taken to be typing words until they pause for this long.
const TYPING_PAUSE_MS = 1_500
const ALIASES = { ArrowDown: "j", ArrowUp: "k" }
const REPEATABLE = "jk"

// Returns a keydown handler. Each of `shortcuts` gets the event, and returns false if it does not apply just now.
export function keyHandler(shortcuts) {
  let typingUntil = 0
  return (event) => {
    const isInField = event.target.matches("textarea, select, input:not([type=checkbox])")
    if (isInField || event.ctrlKey || event.metaKey || event.altKey) return
    const key = ALIASES[event.key] ?? event.key
    if (key === "Escape") typingUntil = 0
    if (key.length > 1) return
    if (event.timeStamp < typingUntil) {
      event.preventDefault()
      typingUntil = event.timeStamp + TYPING_PAUSE_MS
      return toast("That looks like typing, so shortcuts are off until you pause or press Esc.")
    }
    if (key === " ") return // It scrolls, or presses the control that has the focus.
    const isShortcut = Object.hasOwn(shortcuts, key)
    if (isShortcut) event.preventDefault()
    if (event.repeat && !REPEATABLE.includes(key)) return
    if (!isShortcut || shortcuts[key](event) === false) typingUntil = event.timeStamp + TYPING_PAUSE_MS
  }
}

// Whether half of an element is in the window, or it fills half of the window.
export function isOnScreen(element) {
  const { top, bottom, height } = element.getBoundingClientRect()
  return Math.min(bottom, innerHeight) - Math.max(top, 0) >= Math.min(height, innerHeight) / 2
}
