import inter from "@fontsource-variable/inter/files/inter-latin-wght-normal.woff2";
import { createRoot } from "react-dom/client";
import { App, type AppProps } from "./shell/app.tsx";

export function mount(element: HTMLElement, props: AppProps): { unmount(): void } {
  const host = document.createElement("div");
  const shadow = host.attachShadow({ mode: "open" });
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(BUNDLED_STYLES);
  shadow.adoptedStyleSheets = [sheet];
  // A shadow tree cannot declare fonts of its own.
  const font = new FontFace("Restitch Inter", inter, { weight: "100 900" });
  document.fonts.add(font);
  element.append(host);
  const root = createRoot(shadow);
  root.render(<App {...props} />);
  return {
    unmount() {
      root.unmount();
      host.remove();
      document.fonts.delete(font);
    },
  };
}
