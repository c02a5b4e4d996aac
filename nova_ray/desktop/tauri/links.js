// The webview drops a request for a new window. As a plain navigation, it is sent on to the user's browser.
addEventListener("click", (event) => {
  const link = event.target.closest?.("a[target]");
  if (link) link.target = "_self";
}, true);
window.open = (url) => {
  if (url) location.assign(url);
  return null;
};
