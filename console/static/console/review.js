// The queue's keys, and a nudge towards a reason that is missing. The form works without this.
(() => {
  const $ = (selector) => document.querySelector(selector);
  const SETTLE_MILLISECONDS = 400;
  const TYPING_MILLISECONDS = 1500;
  let typingUntil = 0;
  let listTop = 0;
  let shown;
  // How long the gate has been on the screen, which is recorded with its decision.
  let looked = 0;
  let lookingSince = performance.now();
  const restartClock = () => ([looked, lookingSince] = [0, performance.now()]);
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) looked += performance.now() - lookingSince;
    lookingSince = performance.now();
  });

  // A doubled key or click must not approve the gate that replaced the one it was meant for.
  // The other decisions need a written reason, so they cannot be doubled.
  function settle() {
    const approve = $("[data-settles]:enabled");
    if (!approve) return;
    approve.disabled = true;
    approve.classList.add("settling");
    setTimeout(() => (approve.disabled = false), SETTLE_MILLISECONDS);
  }

  function lacking(button) {
    const needs = button.dataset.needs ?? "";
    if (needs.includes("reason") && !$("#reason").value.trim()) {
      const verb = button.value === "rework" ? "send it back" : button.value;
      return [$("#reason"), `Write a reason to ${verb}, then press Enter.`];
    }
    if (needs.includes("confirm") && !$("#confirm").checked) {
      return [$("#confirm"), "Tick the box to confirm, then press Enter to approve."];
    }
  }

  // What Enter would do is always what the hint says, and lasts only while they stay in the form.
  function forget(hint = "") {
    if (!$("#decision")) return;
    $("#decision").dataset.intent = "";
    $("#hint").textContent = hint;
  }

  document.addEventListener("pointerdown", ({ target }) => target.closest("#decision") || forget());

  document.addEventListener("click", (event) => {
    const button = event.target.closest("#decision button");
    if (!button) return;
    $("#decision").milliseconds.value = Math.round(looked + performance.now() - lookingSince);
    const [field, hint] = lacking(button) ?? [];
    // The edited values are on the screen, but it is the original that this would approve.
    if (button.value === "approve" && $("#amend")?.open) {
      event.preventDefault();
      forget("Press Amend first, or close the amendment.");
    } else if (field) {
      event.preventDefault();
      $("#decision").dataset.intent = button.value;
      $("#hint").textContent = hint;
      field.focus();
    }
  });

  document.addEventListener("keydown", (event) => {
    if (!$("#screen") || $("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const form = $("#decision");
    let chosen;
    if (event.key === "Escape") {
      event.target.blur();
      typingUntil = 0;
      forget();
    } else if (event.target.matches("#decision input") && event.key === "Enter") {
      chosen = $(`#decision button[value="${form.dataset.intent}"]`);
      if (!chosen) $("#hint").textContent = "Press Esc, then a, r or d.";
    } else if (event.target.matches("input, textarea, select")) {
      return;
    } else if (event.key === "Enter" && !event.target.matches("a, button, summary")) {
      event.preventDefault();
      $("#reason, #afterword")?.focus();
      forget();
    } else if (performance.now() < typingUntil || /^(?![ardjk])[\p{L}\p{N}]$/u.test(event.key)) {
      // They are writing outside the box, where an "a" would approve. Taking the text for a reason
      // would teach them to go on doing so, until one began with that letter.
      typingUntil = performance.now() + TYPING_MILLISECONDS;
      forget("Letters are keys here. To write a reason, press Enter first.");
    } else if (event.key === "?") {
      $("#keys").togglePopover();
    } else if ($("#keys").matches(":popover-open")) {
      return;
    } else if (event.key === "/") {
      event.preventDefault();
      $("#search").focus();
      $("#search").select();
    } else if (event.key === "j" || event.key === "k") {
      const rows = [...document.querySelectorAll(".row")];
      const forward = event.key === "j";
      const at = rows.findIndex((row) => row.matches("[aria-current]"));
      // A gate that someone else has decided has left the list, but still has its place in it.
      const later = rows.findIndex((row) => +row.dataset.gate > +$("#gate").dataset.live);
      const gap = later < 0 ? rows.length : later;
      rows[at < 0 ? gap - !forward : at + (forward ? 1 : -1)]?.click();
    } else if (/^[ard]$/.test(event.key)) {
      chosen = $(`#decision [data-key="${event.key}"]`);
    }
    if (chosen) event.preventDefault();
    // In a narrow window only the list shows, and what is out of sight cannot be decided.
    if (chosen?.checkVisibility() && !event.repeat) chosen.click();
  });

  // The address names only the filters that are set.
  document.addEventListener("htmx:configRequest", ({ detail: { elt, formData } }) => {
    if (elt.id === "filters") for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  });

  document.addEventListener("htmx:beforeSwap", (event) => {
    listTop = $("#list")?.scrollTop;
    shown = $("#gate")?.dataset.live;
    const { xhr } = event.detail;
    // htmx would put the focus back in the next gate's reason, where the keys would type.
    if (xhr.status < 400 && document.activeElement.closest("#screen form")) document.activeElement.blur();
    // A whole page in answer to a request for a part is a failure page: show its message.
    if (xhr.status >= 400 && xhr.response.startsWith("<!doctype")) {
      event.detail.shouldSwap = false;
      const page = new DOMParser().parseFromString(xhr.response, "text/html");
      $("#controls .problem")?.remove();
      const problem = page.querySelector("[role=alert]");
      problem.className = "problem";
      ($("#controls") ?? $("main")).prepend(problem);
    }
  });

  document.addEventListener("htmx:afterSwap", (event) => {
    if (event.target.id !== "screen") return;
    if (event.detail.requestConfig.verb === "post") settle();
    if (shown !== $("#gate").dataset.live) restartClock();
    $("#list").scrollTop = listTop;
    $(".row[aria-current]")?.scrollIntoView({ block: "nearest" });
  });

  document.addEventListener("sayso:replaced", (event) => {
    if (event.target.id !== "gate") return;
    settle();
    restartClock();
  });
})();
