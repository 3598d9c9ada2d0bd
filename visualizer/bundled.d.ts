/** The text of styles/index.css, which the build puts in. */
declare const BUNDLED_STYLES: string;

declare module "*.woff2" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}
