// Moves a run's marks over the still panels. Their pixels were worked out beforehand.

const { runs, words } = JSON.parse(document.getElementById("runs").textContent);
const slider = document.getElementById("slider");
const button = document.getElementById("play");
const panels = [...document.querySelectorAll(".panels figure")];
let run = runs[0];
let timer = null;

// A stroke of no length, with round ends, is a dot.
const dots = (points) => points.map((point) => `M${point}h0`).join("");
const line = (points) => points.map((point, i) => `${i ? "L" : "M"}${point}`).join("");
const pointsOf = (x, y) => y.map((height, i) => `${x[i]} ${height}`);

function draw() {
  const frame = slider.valueAsNumber;
  for (const { panel, style, x, y, ends, dot } of run.motions) {
    const points = pointsOf(x, style === "trail" ? y.slice(0, ends[frame]) : y[frame]);
    const mark = panels[panel].querySelector(".mark");
    mark.setAttribute("class", `mark ${style}`);
    mark.setAttribute("d", style === "dots" ? dots(points) : line(points));
    if (style === "dots") Object.assign(mark.style, { strokeWidth: dot.size, opacity: dot.opacity });
    if (style === "trail") panels[panel].querySelector(".head").setAttribute("d", dots(points.slice(-1)));
  }
  document.getElementById("caption").textContent = run.captions[frame];
  slider.setAttribute("aria-valuetext", run.captions[frame]);
}

function pause() {
  clearInterval(timer);
  timer = null;
  button.textContent = words.play;
}

function play() {
  const atEnd = () => slider.value === slider.max;
  if (atEnd()) slider.value = 0;
  draw();
  button.textContent = words.pause;
  timer = setInterval(() => {
    slider.stepUp();
    draw();
    if (atEnd()) pause();
  }, Math.min(5000 / run.captions.length, 600));
}

// Shows the end of a run, on its own panels.
function load(position) {
  pause();
  run = runs[position];
  panels.forEach((figure, at) => (figure.hidden = !run.motions.some(({ panel }) => panel === at)));
  slider.max = run.captions.length - 1;
  slider.value = slider.max;
  draw();
}

button.addEventListener("click", () => (timer === null ? play() : pause()));
slider.addEventListener("input", () => {
  pause();
  draw();
});
// After Back, a browser restores the slider late, and with no input event.
addEventListener("pageshow", draw);
load(0);
