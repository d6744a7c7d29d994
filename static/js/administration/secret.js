// This page answers a POST. Without this, Reload and Back would send it again and ask for another secret.
history.replaceState(null, "", document.getElementById("done").href);
