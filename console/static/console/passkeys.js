// Has the browser make a passkey, or sign with one, and then sends the form that asked for it.
(() => {
  async function perform(form) {
    const { signs, creates } = form.dataset;
    const problem = form.querySelector("[role=alert]");
    try {
      const credential = await (signs
        ? navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(JSON.parse(signs)) })
        : navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(JSON.parse(creates)) }));
      // They may have cancelled while their device was asking.
      if (!form.isConnected) return;
      form.elements[signs ? "answer" : "created"].value = JSON.stringify(credential);
      form.requestSubmit();
    } catch (error) {
      problem.textContent = `Nothing was signed. ${error.message}`;
      problem.hidden = false;
    }
  }

  function begin(root) {
    const dialog = root.closest("dialog#signing");
    dialog?.addEventListener("close", () => dialog.remove());
    dialog?.addEventListener("htmx:beforeOnLoad", () => dialog.close());
    dialog?.showModal();
    const form = root.querySelector("[data-signs]");
    if (form) perform(form);
  }

  document.addEventListener("click", ({ target }) => {
    if (target.matches("[data-signs] > button, [data-creates] > button")) perform(target.form);
  });
  document.addEventListener("htmx:load", ({ target }) => target.id === "signing" && begin(target));
  begin(document.body);
})();
