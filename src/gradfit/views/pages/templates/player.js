// Moves the marks over the descent's still pictures. Their pixels were worked out beforehand.

const slider = document.getElementById("slider");
const button = document.getElementById("play");
const captions = JSON.parse(document.getElementById("captions").textContent);
const last = captions.length - 1;
const frameMilliseconds = Math.min(5000 / captions.length, 600);
let timer = null;

const panels = [...document.querySelectorAll(".motion")].map((overlay) => {
  const motion = JSON.parse(overlay.nextElementSibling.textContent);
  const [mark, head] = overlay.querySelectorAll("path");
  if (motion.style === "dots") {
    Object.assign(mark.style, { strokeWidth: motion.dot.size, opacity: motion.dot.opacity });
  }
  return { ...motion, mark, head };
});

// A stroke of no length, with round ends, is a dot.
const dots = (points) => points.map((point) => `M${point}h0`).join("");
const line = (points) => points.map((point, i) => `${i ? "L" : "M"}${point}`).join("");

function draw() {
  const frame = slider.valueAsNumber;
  for (const { style, x, y, ends, mark, head } of panels) {
    const heights = style === "trail" ? y.slice(0, ends[frame]) : y[frame];
    const points = heights.map((height, i) => `${x[i]} ${height}`);
    mark.setAttribute("d", style === "dots" ? dots(points) : line(points));
    if (style === "trail") head.setAttribute("d", dots(points.slice(-1)));
  }
  document.getElementById("caption").textContent = captions[frame];
  slider.setAttribute("aria-valuetext", captions[frame]);
}

function pause() {
  clearInterval(timer);
  timer = null;
  button.textContent = "Play";
}

function play() {
  if (slider.valueAsNumber === last) slider.value = 0;
  draw();
  button.textContent = "Pause";
  timer = setInterval(() => {
    slider.stepUp();
    draw();
    if (slider.valueAsNumber === last) pause();
  }, frameMilliseconds);
}

button.addEventListener("click", () => (timer === null ? play() : pause()));
slider.addEventListener("input", () => {
  pause();
  draw();
});
draw();
