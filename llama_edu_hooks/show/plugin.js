// The two buttons in a notebook's toolbar.
import { Show } from "./show.js";

const ROUTES = {
  lecture: { label: "Lecture", caption: "Present the ideas, figures, explorers and results" },
  slides: { label: "Slides", caption: "Present every cell, with the code and the exercises" },
};

export default {
  id: "llama-edu-show:plugin",
  autoStart: true,
  activate(app) {
    const href = new URL("show.css", import.meta.url);
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
    for (const [route, names] of Object.entries(ROUTES)) {
      app.commands.addCommand(`llama-edu:${route}`, {
        ...names,
        describedBy: { args: { type: "object" } },
        async execute() {
          const panel = app.shell.currentWidget;
          if (panel?.content?.model?.cells && !document.querySelector(".llama-edu-show")) {
            await new Show(app.commands, panel, route).open();
          }
        },
      });
    }
  },
};
