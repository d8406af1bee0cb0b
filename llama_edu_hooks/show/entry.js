// JupyterLab loads an extension as a "federated module", which is an object with these two methods.
// Ours imports nothing of JupyterLab's, so it needs no bundler, and the files run as they are.
(folder => {
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["llama-edu-show"] = {
    init() {},
    async get() {
      const plugin = await import(new URL("plugin.js", folder));
      return () => ({ __esModule: true, default: plugin.default });
    },
  };
})(document.currentScript.src);
