// Predicts from the typed values, by the same arithmetic as gradfit.prediction.

const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("model").textContent);
const fields = [...document.querySelectorAll(".fields input, .fields select")];
const [coef, origin, root] = [model.coef, model.origin, model.root ?? ""].map(unpacked);

// The names are NumPy's. Every other operation of a term is a function of Math.
const OPERATORS = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  power: (a, b) => a ** b,
  negative: (a) => -a,
  positive: (a) => a,
  field: (position) => numberIn(fields[position]),
};

function unpacked(base64) {
  return new Float64Array(Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);
}

function numberIn(field) {
  const millisecondsInDay = 86_400_000;
  return field.valueAsNumber / (field.type === "number" ? 1 : millisecondsInDay);
}

function evaluate(term) {
  if (!Array.isArray(term)) return term;
  const [name, ...operands] = term;
  return (OPERATORS[name] ?? Math[name])(...operands.map(evaluate));
}

// The encoded row less the origin, and what the reader should know about it.
function encode() {
  const row = origin.map((value) => -value);
  const doubts = [];
  model.features.forEach(({ name, formula, centre, unit, low, high }, position) => {
    const x = (evaluate(formula) - centre) / unit;
    if (!Number.isFinite(x)) doubts.push(`${name} is undefined for these values.`);
    else if (x < low || x > high) doubts.push(`${name} is outside the training range.`);
    for (let k = 0; k < model.degree; k++) row[position * model.degree + k] += x ** (k + 1);
  });
  for (const field of fields) {
    if (field.tagName === "SELECT" && field.value >= 0) row[field.value] += 1;
  }
  return { row, doubts };
}

// The covariance is root times its transpose. The first row of root is the constant's.
function halfWidth(row) {
  const rank = root.length / (row.length + 1);
  let variance = byId("kind").value === "prediction" ? model.sigma ** 2 : 0;
  for (let k = 0; k < rank; k++) {
    variance += row.reduce((sum, x, i) => sum + x * root[(i + 1) * rank + k], root[k]) ** 2;
  }
  return byId("critical").value * Math.sqrt(variance);
}

function formatted(value) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(5);
  const digits = size >= 1e5 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 6 };
  return value.toLocaleString("en", digits);
}

function show(id, fitted) {
  const value = model.logTarget && Number.isFinite(fitted) ? Math.exp(fitted) : fitted;
  byId(id).textContent = formatted(value);
  byId(id).dataset.value = Number.isFinite(value) ? value : NaN;
}

function update() {
  const { row, doubts } = encode();
  const fitted = row.reduce((sum, x, i) => sum + x * coef[i], model.level);
  show("prediction", fitted);
  if (model.root !== undefined) {
    const half = halfWidth(row);
    show("lower", fitted - half);
    show("upper", fitted + half);
  }
  const empty = fields.filter((field) => !field.value).map((field) => field.labels[0].textContent);
  byId("doubts").textContent = empty.length ? `Enter ${empty.join(", ")}.` : doubts.join(" ");
}

byId("form").addEventListener("input", update);
byId("form").addEventListener("submit", (event) => event.preventDefault());
update();
