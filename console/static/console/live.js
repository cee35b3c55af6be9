// Keeps the page current. When the ledger grows, the page is fetched again, and each element marked
// data-live is replaced if its version changed (or, with no version, if its content did).
(() => {
  const status = () => document.getElementById("ledger-status");
  const address = () => document.getElementById("screen")?.dataset.url ?? location.href;
  const pause = (milliseconds, signal) =>
    new Promise((done) => {
      setTimeout(done, signal.aborted ? 0 : milliseconds);
      signal.addEventListener("abort", done);
    });
  const WRITING = "textarea, input:not([type])";
  const FIELDS = "input[id], select[id], textarea[id]";

  // What the person has typed, opened and scrolled to. The function that this returns puts it back.
  function remember(old, { quietly } = {}) {
    const focused = document.activeElement;
    const caret = [focused.selectionStart, focused.selectionEnd];
    const typed = [...old.querySelectorAll(FIELDS)].filter((field) => field.type !== "checkbox");
    const folds = [...old.querySelectorAll("details[id]")];
    const scrolled = [old, ...old.querySelectorAll("article[id]")].map((box) => [box.id, box.scrollTop]);
    const twin = ({ id }) => document.getElementById(id);
    return (except) => {
      for (const field of typed.filter((field) => !except?.contains(field))) {
        if (twin(field)) twin(field).value = field.value;
        else if (!quietly && field.matches(WRITING) && field.value !== field.defaultValue) {
          const lost = Object.assign(document.createElement("p"), { className: "dim" });
          lost.textContent = `${field.name === "reason" ? "Your reason" : "What you typed"} was not recorded: “${field.value}”`;
          // The controls may be about to be replaced as well.
          queueMicrotask(() => document.getElementById("controls")?.append(lost));
        }
      }
      for (const fold of folds) if (!except?.contains(fold)) twin(fold)?.toggleAttribute("open", fold.open);
      if (old.contains(focused) && !except) {
        twin(focused)?.focus({ preventScroll: true });
        if (caret[0] != null) twin(focused)?.setSelectionRange(...caret);
      }
      for (const [id, top] of scrolled) twin({ id })?.scrollTo(0, top);
    };
  }

  function replace(old, fresh) {
    const restore = remember(old);
    old.replaceWith(fresh);
    restore();
    htmx.process(fresh);
    fresh.dispatchEvent(new Event("sayso:replaced", { bubbles: true }));
  }

  function showWaiting(count) {
    document.getElementById("waiting").textContent = +count || "";
    document.title = (+count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
  }

  async function refresh() {
    const screen = document.getElementById("screen");
    const response = await fetch(address());
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // The person moved on meanwhile, so this answer is about another gate.
    if (screen !== document.getElementById("screen") || document.querySelector(".htmx-request")) return false;
    if (!response.ok || response.redirected) throw new Error(response.statusText);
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
    let shift = new AbortController();
    let size = status().dataset.size;
    document.addEventListener("visibilitychange", () => shift.abort());
    for (;;) {
      shift = new AbortController();
      try {
        // A browser allows few connections to one host, so a tab that is out of sight holds none.
        const after = document.hidden ? 0 : size;
        const response = await fetch(`${status().dataset.changes}?after=${after}`, { signal: shift.signal });
        if (response.redirected) return void (document.getElementById("signed-out").hidden = false);
        const news = await response.json();
        showWaiting(news.waiting);
        const live = document.querySelector("main[data-live], main [data-live]");
        if (!document.hidden && (!live || (await refresh()))) size = news.size;
        document.getElementById("offline").hidden = true;
        await pause(document.hidden ? 15000 : 500, shift.signal);
      } catch {
        await pause(3000, shift.signal);
      }
    }
  }

  // A refusal, a comment, an assignment or an amendment leaves the person where they were, perhaps
  // with a reason half written.
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (detail.target.id !== "screen" || detail.xhr.response.startsWith("<!doctype") || detail.requestConfig.verb !== "post") return;
    const sent = detail.requestConfig.elt.closest("#story form");
    const refused = detail.xhr.status >= 400;
    if (!sent && !refused) return;
    const restore = remember(document.getElementById("gate"), { quietly: refused });
    document.addEventListener("htmx:afterSwap", () => restore(refused ? null : sent.closest("details") ?? sent), { once: true });
  });
  document.addEventListener("htmx:afterSwap", () => {
    const waiting = document.getElementById("screen")?.dataset.waiting;
    if (waiting) showWaiting(waiting);
  });
  document.addEventListener("htmx:sendError", () => (document.getElementById("offline").hidden = false));
  showWaiting(document.getElementById("waiting").textContent);
  follow();
})();
