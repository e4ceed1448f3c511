// Matplotlib's SVG as a PDF of the same lines and text. It is made on a click, so it costs a
// training nothing. The operators are those of ISO 32000-1, chapters 8 and 9.
const FONTS = ["Helvetica", "Helvetica-Oblique", "Helvetica-Bold", "Helvetica-BoldOblique"];
const FONT_LETTERS = new TextDecoder("windows-1252").decode(Uint8Array.from({ length: 256 }, (_, code) => code));
const PIXELS_PER_POINT = 12;
const SHARP_PIXELS = 1000;
const CAPS = { butt: 0, round: 1, square: 2 };
const JOINS = { miter: 0, round: 1, bevel: 2 };

const numbers = (...values) => values.map((value) => +Number(value).toFixed(6)).join(" ");
const colour = (hex) => numbers(...hex.match(/\w\w/g).map((part) => parseInt(part, 16) / 255));
const attributes = (node, ...names) => names.map((name) => parseFloat(node.getAttribute(name) ?? 0));

function canvasOf(width, height) {
  return Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
}

function styleOf(node) {
  const rules = node.getAttribute?.("style")?.split(";") ?? [];
  return Object.fromEntries(rules.map((rule) => rule.split(":").map((part) => part.trim())));
}

function outline(node) {
  if (node.localName === "rect") return `${numbers(...attributes(node, "x", "y", "width", "height"))} re`;
  let last;
  return (node.getAttribute("d") ?? "").replace(/([MLQCz])([^MLQCz]*)/g, (_, step, text) => {
    if (step === "z") return "h\n";
    let points = text.trim().split(/\s+/).map(Number);
    if (step === "Q") {
      // PDF has only cubic curves.
      const towards = (end) => end.map((value, axis) => (value + 2 * points[axis]) / 3);
      points = [...towards(last), ...towards(points.slice(2)), ...points.slice(2)];
    }
    last = points.slice(-2);
    return `${numbers(...points)} ${{ M: "m", L: "l", Q: "c", C: "c" }[step]}\n`;
  });
}

class Pdf {
  objects = [];
  images = [];
  opacities = new Map();
  ruler = canvasOf(1, 1);

  add(...parts) {
    return `${this.objects.push(parts)} 0 R`;
  }

  async addStream(entries, content) {
    const packed = await new Response(new Blob([content]).stream().pipeThrough(new CompressionStream("deflate"))).blob();
    return this.add(`<<${entries} /Filter /FlateDecode /Length ${packed.size}>>\nstream\n`, packed, "\nendstream");
  }

  async draw(node, inherited = {}) {
    if (["defs", "metadata"].includes(node.localName)) return "";
    const style = { ...inherited, ...styleOf(node) };
    const linked = (address) => node.ownerDocument.getElementById(address.match(/#([^)]+)/)[1]);
    const steps = ["q"];
    const m = node.transform?.baseVal.consolidate()?.matrix;
    if (m) steps.push(`${numbers(m.a, m.b, m.c, m.d, m.e, m.f)} cm`);
    const clip = node.getAttribute("clip-path");
    if (clip) steps.push(outline(linked(clip).firstElementChild), "W n");
    if (node.hasAttribute("x")) steps.push(`1 0 0 1 ${numbers(...attributes(node, "x", "y"))} cm`);
    if (node.localName === "path") steps.push(this.path(node, style));
    else if (node.localName === "text") steps.push(await this.text(node, style));
    else if (node.localName === "image") steps.push(await this.image(node, style));
    else if (node.localName === "use") steps.push(await this.draw(linked(node.href.baseVal), style));
    else for (const child of node.children) steps.push(await this.draw(child, style));
    return `${steps.join("\n")}\nQ`;
  }

  opacity(style) {
    const of = (kind) => numbers((style[`${kind}-opacity`] ?? 1) * (style.opacity ?? 1));
    const entries = `/ca ${of("fill")} /CA ${of("stroke")}`;
    if (!this.opacities.has(entries)) this.opacities.set(entries, `/G${this.opacities.size}`);
    return `${this.opacities.get(entries)} gs`;
  }

  path(node, style) {
    const { fill = "#000000", stroke = "none" } = style;
    const steps = [this.opacity(style)];
    if (fill !== "none") steps.push(`${colour(fill)} rg`);
    if (stroke !== "none") steps.push(
      `${colour(stroke)} RG ${style["stroke-width"] ?? 1} w`,
      `${CAPS[style["stroke-linecap"] ?? "butt"]} J ${JOINS[style["stroke-linejoin"] ?? "round"]} j`,
      `[${style["stroke-dasharray"]?.replaceAll(",", " ") ?? ""}] ${style["stroke-dashoffset"] ?? 0} d`,
    );
    const paint = fill === "none" ? (stroke === "none" ? "n" : "S") : stroke === "none" ? "f" : "B";
    return [...steps, outline(node), paint].join("\n");
  }

  async text(node, style) {
    const size = parseFloat(style["font-size"]);
    const isBold = style["font-weight"] === "bold" || style["font-weight"] >= 600;
    const runs = [...node.childNodes].map((part) => {
      const isItalic = (styleOf(part)["font-style"] ?? style["font-style"]) === "italic";
      const font = `${isItalic ? "italic" : ""} ${isBold ? "bold" : ""} ${size * PIXELS_PER_POINT}px`;
      return { text: part.textContent.replaceAll("−", "–"), font, face: isItalic + 2 * isBold };
    });
    const widthOf = (run, family = "Helvetica, Arial, sans-serif") => {
      this.ruler.font = `${run.font} ${family}`;
      return this.ruler.measureText(run.text).width / PIXELS_PER_POINT;
    };
    const total = (family) => runs.reduce((sum, run) => sum + widthOf(run, family), 0);
    // A line without an anchor was placed by its width in the figure's own font, which is wider.
    let x = { start: 0, middle: -total() / 2, end: -total() }[style["text-anchor"]] ?? (total(style["font-family"]) - total()) / 2;
    const steps = [this.opacity(style), `${colour(style.fill ?? "#000000")} rg`];
    for (const run of runs) {
      const width = widthOf(run);
      const codes = [...run.text].map((letter) => FONT_LETTERS.indexOf(letter));
      if (codes.includes(-1)) {
        // PDF's own fonts have only the letters of Western Europe, so others become a picture.
        const canvas = canvasOf(width * PIXELS_PER_POINT + 1, 2 * size * PIXELS_PER_POINT);
        Object.assign(canvas, { font: this.ruler.font, fillStyle: style.fill ?? "#000000" });
        canvas.fillText(run.text, 0, 1.5 * size * PIXELS_PER_POINT);
        steps.push(await this.picture(canvas, x, -1.5 * size, width, 2 * size));
      } else {
        const hex = codes.map((code) => code.toString(16).padStart(2, "0")).join("");
        steps.push(`BT /F${run.face} ${size} Tf 1 0 0 -1 ${numbers(x)} 0 Tm <${hex}> Tj ET`);
      }
      x += width;
    }
    return steps.join("\n");
  }

  async image(node, style) {
    const image = Object.assign(new Image(), { src: node.href.baseVal });
    await image.decode();
    // Some viewers would blur a matrix that has one pixel to a cell.
    const enlarged = (pixels) => pixels * (style["image-rendering"] ? Math.ceil(SHARP_PIXELS / pixels) : 1);
    const [width, height] = [enlarged(image.width), enlarged(image.height)];
    const canvas = Object.assign(canvasOf(width, height), { imageSmoothingEnabled: false });
    canvas.drawImage(image, 0, 0, width, height);
    return `${this.opacity(style)} ${await this.picture(canvas, 0, 0, ...attributes(node, "width", "height"))}`;
  }

  async picture(canvas, x, y, width, height) {
    const pixels = canvas.getImageData(0, 0, canvas.canvas.width, canvas.canvas.height);
    const entries = `/Subtype /Image /Width ${pixels.width} /Height ${pixels.height} /BitsPerComponent 8 /ColorSpace`;
    const mask = await this.addStream(`${entries} /DeviceGray`, pixels.data.filter((_, at) => at % 4 === 3));
    const image = await this.addStream(`${entries} /DeviceRGB /SMask ${mask}`, pixels.data.filter((_, at) => at % 4 < 3));
    return `q ${numbers(width, 0, 0, -height, x, y + height)} cm /I${this.images.push(image) - 1} Do Q`;
  }

  async file(svg) {
    const { width, height } = svg.viewBox.baseVal;
    const content = await this.addStream("", `1 0 0 -1 0 ${numbers(height)} cm\n${await this.draw(svg)}`);
    const resources = [
      "/Font <<", ...FONTS.map((name, at) => `/F${at} <</Type /Font /Subtype /Type1 /BaseFont /${name} /Encoding /WinAnsiEncoding>>`),
      ">> /XObject <<", ...this.images.map((image, at) => `/I${at} ${image}`),
      ">> /ExtGState <<", ...[...this.opacities].map(([entries, name]) => `${name} <<${entries}>>`), ">>",
    ].join(" ");
    const pages = `${this.objects.length + 2} 0 R`;
    const page = this.add(`<</Type /Page /Parent ${pages} /MediaBox [0 0 ${numbers(width, height)}] /Contents ${content} /Resources <<${resources}>>>>`);
    this.add(`<</Type /Pages /Kids [${page}] /Count 1>>`);
    const root = this.add(`<</Type /Catalog /Pages ${pages}>>`);

    let file = new Blob(["%PDF-1.4\n"]);
    const index = ["xref", `0 ${this.objects.length + 1}`, "0000000000 65535 f "];
    this.objects.forEach((parts, at) => {
      index.push(`${String(file.size).padStart(10, "0")} 00000 n `);
      file = new Blob([file, `${at + 1} 0 obj\n`, ...parts, "\nendobj\n"]);
    });
    index.push("trailer", `<</Size ${this.objects.length + 1} /Root ${root}>>`, "startxref", file.size, "%%EOF\n");
    return new Blob([file, index.join("\n")], { type: "application/pdf" });
  }
}
