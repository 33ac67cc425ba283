// After a restart or a long sleep the server has a new session, which knows none of the controls
// and downloads on screen, and Streamlit does not tell it. So the page is run again at once, and
// takes no click until that is done.

export default function ({ setTriggerValue }) {
  const app = document.querySelector("[data-testid=stApp]");
  const watch = (window.caloReconnect ??= { phase: "ready" });
  watch.rerun = () => setTriggerValue("reconnected", true);
  if (watch.app === app) return;
  watch.app = app;

  new MutationObserver(() => {
    const { testConnectionState: connection, testScriptState: script } = app.dataset;
    if (connection !== "CONNECTED") watch.phase = "lost";
    else if (watch.phase === "lost") {
      watch.phase = "asked";
      watch.rerun();
    } else if (script === "notRunning") watch.phase = "ready";
    document.body.classList.toggle("calo-reconnecting", watch.phase !== "ready");
  }).observe(app, { attributeFilter: ["data-test-connection-state", "data-test-script-state"] });
}
