// What every page does: tells the server its time zone, and eases its menus and forms.
(() => {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  document.cookie = `zone=${zone}; path=/; max-age=31536000; samesite=lax`;
  // Reloading the answer to a form must not send the form again.
  history.replaceState(history.state, "", location.href);
  // A graph that is larger than its frame opens on the node that the page is about.
  const node = document.querySelector(".drawing [aria-current]");
  if (node) {
    const frame = node.closest(".drawing");
    const [inner, outer] = [node, frame].map((each) => each.getBoundingClientRect());
    frame.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - (outer.height - inner.height) / 2);
  }

  function closeMenus(except) {
    for (const menu of document.querySelectorAll(".menu[open]")) if (!menu.contains(except)) menu.open = false;
  }

  document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));
  // An address to share names only the filters that are set.
  document.addEventListener("formdata", ({ target, formData }) => {
    if (target.role === "search") for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  });
  // What a preview offers to save is the text as it was previewed.
  document.addEventListener("input", ({ target }) => target.id === "source" && document.getElementById("saving")?.remove());
  // A fold that holds a form is opened in order to type in it.
  document.addEventListener("click", ({ target }) => {
    const fold = target.closest("summary")?.parentElement;
    if (fold?.matches(".amend:not([open])")) setTimeout(() => fold.querySelector("textarea, input[id]").focus());
  });
  document.addEventListener("click", async ({ target }) => {
    closeMenus(target);
    if ("prints" in target.dataset) print();
    if (!target.dataset.copies) return;
    const secret = document.getElementById(target.dataset.copies);
    getSelection().selectAllChildren(secret);
    // There is no clipboard over plain HTTP, and then the selection has to do.
    await navigator.clipboard?.writeText(secret.textContent).then(() => (target.textContent = "Copied"));
  });
})();
