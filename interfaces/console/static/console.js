// Keeps a page current, by asking for it again and changing only what differs.
// Asking, and not an event stream, holds no connection open and needs nothing of a proxy.

const POLL_MS = 800;
const HOLD_MS = 600;
const RETRY_MS = 2000;
const PATIENCE_MS = 10000;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en");
const clock = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const date = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

const firstPlans = new Map(); // by run: the server withholds Approve once the plan is another
let edition = "";
let heardAt = new Date();
let isLeaving = false;

function spelled(moment, form) {
  if (form === "date") return date.format(moment);
  if (form === "clock") {
    return (moment.toDateString() === new Date().toDateString() ? clock : date).format(moment);
  }
  const seconds = (moment - Date.now()) / 1000;
  const unit = UNITS.find(([, size]) => Math.abs(seconds) >= size);
  if (unit) return relative.format(Math.round(seconds / unit[1]), unit[0]);
  return seconds > 5 ? "within a minute" : "just now";
}

function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const text = spelled(moment, time.dataset.form);
    if (time.textContent !== text) time.textContent = text;
    time.title = moment.toString();
  }
}

function notePlans() {
  for (const element of document.querySelectorAll("[data-plan]")) {
    const [run] = element.dataset.plan.split(":");
    if (!firstPlans.has(run)) firstPlans.set(run, element.dataset.plan);
  }
}

// A button must never turn into another while it has the focus, so forms are told apart too.
const identity = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? node.getAttribute?.("action")}`;

// Focus, selections, open rows and half-typed text all survive this.
function morph(old, next) {
  if (old.isEqualNode(next)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = next.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, identity);
  const pairs = [...next.childNodes].map((child) => [spare.get(identity(child))?.shift(), child]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  let place = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) morph(kept, child);
    if (kept && kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? child, place);
  }
}

function placesOfButtons() {
  const buttons = [...document.querySelectorAll("form[method=post] button")];
  return new Map(buttons.map((button) => [button, Math.round(button.getBoundingClientRect().top)]));
}

// A click that was aimed at one run's button must not land on another's that has just moved there.
function holdMovedButtons(before) {
  for (const [button, top] of placesOfButtons()) {
    if (before.get(button) === top || button === document.activeElement) continue;
    button.disabled = true;
    setTimeout(() => (button.disabled = false), HOLD_MS);
  }
}

function say(trouble) {
  const line = document.getElementById("connection");
  const text = trouble && `${trouble} This page is as it was at ${clock.format(heardAt)}.`;
  if (line.textContent !== text) line.textContent = text;
}

// Gives what is wrong, if anything is.
async function refresh() {
  const answer = await fetch(location.href, {
    headers: { "Moorage-Seen": [...firstPlans.values()].join(" ") || "-", "If-None-Match": edition },
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (answer.status === 401) return "Your login has ended. Reload to sign in again.";
  if (answer.status !== 304) {
    const next = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (!answer.ok || !next.body.hasAttribute("data-live")) {
      return next.getElementById("why")?.textContent ?? `Moorage answers ${answer.status}. Trying again.`;
    }
    if (isLeaving) return "";
    localise(next);
    const places = placesOfButtons();
    for (const id of ["top", "main"]) morph(document.getElementById(id), next.getElementById(id));
    holdMovedButtons(places);
    document.title = next.title;
    edition = answer.headers.get("ETag") ?? "";
    notePlans();
  }
  heardAt = new Date();
  return "";
}

async function keepCurrent() {
  for (let trouble = ""; ; ) {
    await new Promise((wake) => setTimeout(wake, trouble ? RETRY_MS : POLL_MS));
    if (document.hidden || isLeaving) continue;
    trouble = await refresh().catch(() => "Disconnected from Moorage. Trying again.");
    say(trouble);
    localise(document);
  }
}

// The server, too, takes each form only once.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (isLeaving) return event.preventDefault();
  isLeaving = true;
  event.submitter?.setAttribute("aria-busy", "true");
  setTimeout(stay, PATIENCE_MS); // the person may have stopped the browser
});

function stay() {
  isLeaving = false;
  document.querySelector("[aria-busy]")?.removeAttribute("aria-busy");
}
addEventListener("pageshow", (event) => event.persisted && stay());

const link = document.getElementById("link");
if (link) {
  link.elements.code.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  link.submit();
}

localise(document);
notePlans();
if (document.body.hasAttribute("data-live")) keepCurrent();
