// Keeps the page current. When the ledger grows, the page is fetched again, and each element marked
// data-live is replaced if its version changed (or, with no version, if its content did).
(() => {
  const status = () => document.getElementById("ledger-status");
  const address = () => document.getElementById("screen")?.dataset.url ?? location.href;
  const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
  const FIELDS = "input[id], select[id], textarea[id]";

  function replace(old, fresh) {
    const focused = document.activeElement;
    const typed = [...old.querySelectorAll(FIELDS)];
    const folds = [...old.querySelectorAll("details[id]")];
    const top = old.scrollTop;
    old.replaceWith(fresh);
    for (const field of typed) {
      const twin = document.getElementById(field.id);
      if (twin && field.type !== "checkbox") twin.value = field.value;
      if (!twin && field.id === "reason" && field.value) {
        const lost = Object.assign(document.createElement("p"), { className: "dim" });
        lost.textContent = `Your reason was not recorded: “${field.value}”`;
        fresh.append(lost);
      }
    }
    for (const fold of folds) document.getElementById(fold.id)?.toggleAttribute("open", fold.open);
    if (focused.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
    fresh.scrollTop = top;
    htmx.process(fresh);
    fresh.dispatchEvent(new Event("sayso:replaced", { bubbles: true }));
  }

  async function refresh() {
    const screen = document.getElementById("screen");
    const response = await fetch(address());
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // The person moved on meanwhile, so this answer is about another gate.
    if (screen !== document.getElementById("screen") || document.querySelector(".htmx-request")) return false;
    if (!response.ok || response.redirected) throw new Error(response.statusText);
    document.title = page.title;
    if (screen) screen.dataset.url = page.getElementById("screen").dataset.url;
    for (const old of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(old.id);
      if (!fresh || !old.isConnected) continue;
      const same = old.dataset.live ? old.dataset.live === fresh.dataset.live : old.isEqualNode(fresh);
      if (!same) replace(old, fresh);
    }
    return true;
  }

  async function follow() {
    let hidden = new AbortController();
    // A browser allows few connections to one host, so a tab that is out of sight holds none.
    document.addEventListener("visibilitychange", () => hidden.abort());
    for (;;) {
      hidden = new AbortController();
      try {
        if (!document.hidden) {
          const { changes, size } = status().dataset;
          const response = await fetch(`${changes}?after=${size}`, { signal: hidden.signal });
          if (response.redirected) return;
          await refresh();
          document.getElementById("offline").hidden = true;
        }
        await pause(500);
      } catch {
        await pause(hidden.signal.aborted ? 0 : 3000);
      }
    }
  }

  document.addEventListener("htmx:sendError", () => (document.getElementById("offline").hidden = false));
  if (document.querySelector("main[data-live], main [data-live]")) follow();
})();
