// Unfolding, enlarging and downloads. Without this script, the links lead to the report's folder.
(() => {
  "use strict";
  const all = (selector) => [...document.querySelectorAll(selector)];
  const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const PIXELS_PER_CSS_PIXEL = 300 / 96;

  const unfold = document.getElementById("unfold");
  unfold.hidden = !all("details:not([open])").length;
  let opened = [];
  unfold.onclick = () => {
    for (const each of opened) each.open = false;
    opened = opened.length ? [] : all("details:not([open])");
    for (const each of opened) each.open = true;
    unfold.textContent = opened.length ? "Fold the rows again" : "Unfold all rows";
  };

  // Following the link to the present section again would make Firefox drop the viewer's place.
  for (const link of all("nav a")) {
    link.onclick = (click) => {
      if (link.hash !== location.hash) return;
      click.preventDefault();
      document.querySelector(link.hash).scrollIntoView();
    };
  }

  const dialog = document.querySelector("dialog");
  dialog.onclick = () => getSelection().isCollapsed && dialog.close();
  for (const picture of all(".picture:has(button)")) {
    picture.querySelector("button").onclick = () => {
      dialog.replaceChildren(picture.cloneNode(true));
      dialog.showModal();
    };
  }

  // A link holds its file as gzip in base64.
  function unpacked(link) {
    const packed = new Blob([bytesOf(link.dataset.gzip)]);
    return new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).blob();
  }

  // A PNG would be the largest file by far, so it is drawn from the figure's SVG.
  async function drawn(link) {
    const svg = await unpacked(link.parentElement.querySelector('[download$=".svg"]'));
    const image = new Image();
    image.src = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
    await image.decode();
    const canvas = document.createElement("canvas");
    canvas.width = Math.round(image.width * PIXELS_PER_CSS_PIXEL);
    canvas.height = Math.round(image.height * PIXELS_PER_CSS_PIXEL);
    const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "white" });
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.drawImage(image, 0, 0, canvas.width, canvas.height);
    return withDpi(await new Promise((resolve) => canvas.toBlob(resolve)));
  }

  // A canvas states no resolution. This pHYs chunk, with its checksum, says 300 dots an inch, and
  // goes after the 33 bytes of a PNG's signature and header.
  function withDpi(png) {
    return new Blob([png.slice(0, 33), bytesOf("AAAACXBIWXMAAC4jAAAuIwF4pT92"), png.slice(33)], { type: png.type });
  }

  for (const link of all("a[download]")) {
    link.onclick = async (click) => {
      click.preventDefault();
      const file = await (link.dataset.gzip ? unpacked(link) : drawn(link));
      const href = URL.createObjectURL(file);
      Object.assign(document.createElement("a"), { href, download: link.download }).click();
    };
  }
})();
