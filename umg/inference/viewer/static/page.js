// Text reaches the page through textContent only, so a file's name is never markup.
const $ = (id) => document.getElementById(id);
const model = JSON.parse($("model").textContent);
const BINS = 40;
const prints = new Map(); // from a card to the server's answer
let threshold = model.threshold;
let queue = Promise.resolve();

function draw(parent, tag, attributes) {
  const shape = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return parent.appendChild(shape);
}

const side = (score) => (score < threshold ? "live" : "spoof");

async function ask(file, sensor) {
  if (file.size > model.max_upload_mb * 1e6) {
    return { decision: "unreadable", reason: `larger than the limit of ${model.max_upload_mb} MB` };
  }
  try {
    const response = await fetch(`predict?${new URLSearchParams(sensor ? { sensor } : {})}`, {
      method: "POST",
      headers: { "Content-Type": "application/octet-stream" },
      body: file,
    });
    const answer = await response.json();
    return response.ok ? answer : { decision: "error", reason: answer.error };
  } catch {
    return { decision: "error", reason: "Not sent: drop a file, and keep umg view running." };
  }
}

function add(files) {
  const sensor = $("sensor")?.value;
  const cards = [...files].map((file) => {
    const card = $("card").content.firstElementChild.cloneNode(true);
    card.querySelector("h3").textContent = file.name;
    queue = queue.then(async () => card.isConnected && fill(card, await ask(file, sensor)));
    return card;
  });
  $("prints").prepend(...cards);
}

function fill(card, answer) {
  if (!card.isConnected) return;
  if (answer.image) {
    const picture = card.querySelector(".print");
    const [width, height] = answer.size;
    picture.setAttribute("viewBox", `0 0 ${width} ${height}`);
    draw(picture, "image", { href: answer.image, width, height });
    const overlay = draw(picture, "g", { class: "overlay" });
    if (answer.heat) draw(overlay, "image", { href: answer.heat, width, height });
    for (const [cx, cy, score] of answer.patches) {
      const dot = draw(overlay, "circle", { cx, cy, r: width / 55 });
      draw(dot, "title", {}).textContent = score.toFixed(3);
    }
  }
  if (answer.quality) {
    const alt = "Each quality measure's contribution and block map";
    card.prepend(Object.assign(new Image(), { src: answer.quality, alt }));
  }
  const members = Object.entries(answer.members ?? {}).map(
    ([name, [weight, score]]) => `${name} ${score.toFixed(2)} (weight ${weight.toFixed(2)})`,
  );
  const whose = answer.patches_by && `patch scores by ${answer.patches_by}`;
  const remarks = [answer.reason, ...members, whose];
  card.querySelector(".remark").textContent = remarks.filter(Boolean).join(", ");
  card.querySelector(".score").textContent = answer.score?.toFixed(3) ?? "";
  prints.set(card, answer);
  refresh();
}

// As Predictor decides, so that the slider needs no second upload.
function decide(card, answer) {
  const isFixed = answer.score == null || answer.decision === "unfamiliar";
  let decision = isFixed ? answer.decision : side(answer.score);
  if (decision === "live" && !answer.like_live) decision = "unfamiliar";
  const region = answer.region_score ?? -1;
  card.dataset.decision = decision;
  card.querySelector(".decision").textContent = decision.replace("_", " ");
  card.querySelector(".partial").hidden = !(
    decision === "live" && region >= threshold && region > model.region_floor
  );
  card.querySelectorAll("circle").forEach((dot, n) => {
    dot.setAttribute("class", side(answer.patches[n][2]));
  });
}

function errors(scores, kind, wrong) {
  if (!scores.length) return "";
  const count = scores.filter((score) => side(score) === wrong).length;
  const share = ((100 * count) / scores.length).toFixed(1);
  return `${kind} called ${wrong}: ${count} of ${scores.length} (${share}%)`;
}

function drawValidation() {
  for (const [scores, name] of [[model.lives, "live"], [model.spoofs, "spoof"]]) {
    const counts = new Array(BINS).fill(0);
    for (const score of scores) counts[Math.min(BINS - 1, Math.floor(score * BINS))] += 1;
    counts.forEach((count, bin) => {
      if (!count) return;
      // The square root keeps the rare scores, which decide the errors, in sight.
      const height = 28 * Math.sqrt(count / Math.max(...counts));
      const box = { x: (bin * 200) / BINS, y: name === "live" ? 30 - height : 30, height };
      draw($("validation"), "rect", { ...box, width: 180 / BINS, class: name });
    });
  }
  if (model.lives.length) draw($("validation"), "line", { id: "cursor", y1: 0, y2: 60 });
  $("caveat").textContent = model.lives.length
    ? "On the validation images. Their spoofs are of known materials, so new ones may pass more often."
    : "This model holds no validation scores.";
}

function refresh() {
  $("threshold").value = threshold;
  $("value").textContent = threshold.toFixed(3);
  $("cursor")?.setAttribute("transform", `translate(${200 * threshold})`);
  $("lives").textContent = errors(model.lives, "Lives", "spoof");
  $("spoofs").textContent = errors(model.spoofs, "Spoofs", "live");
  prints.forEach((answer, card) => decide(card, answer));
  const count = (name) => document.querySelectorAll(`[data-decision="${name}"]`).length;
  $("count").textContent = prints.size ? `${count("live")} of ${prints.size} live` : "";
}

$("threshold").addEventListener("input", (event) => {
  threshold = event.target.valueAsNumber;
  refresh();
});
$("reset").addEventListener("click", () => {
  threshold = model.threshold;
  refresh();
});
$("clear").addEventListener("click", () => {
  prints.clear();
  $("prints").replaceChildren();
  refresh();
});
$("files").addEventListener("change", (event) => {
  add(event.target.files);
  event.target.value = ""; // or the same file could not be chosen twice
});
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") add(event.dataTransfer.files);
  });
}
drawValidation();
refresh();
