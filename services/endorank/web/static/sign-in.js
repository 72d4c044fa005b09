// Signs in with the secret of a link, and takes it out of the address bar.

import "./forms.js";

function useLink() {
  if (!location.hash) return;
  const form = document.querySelector("#sign-in");
  form.elements.secret.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  form.requestSubmit();
  form.elements.secret.value = ""; // it works once, so a password manager must not keep it
}

addEventListener("hashchange", useLink);
useLink();
