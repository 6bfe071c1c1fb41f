// Predicts from the typed values, by the same arithmetic as Model.predict and Model.interval.

const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("model").textContent);
const fields = [...document.querySelectorAll(".fields input, .fields select")];
const arrays = ["coef", "origin", "root", "toOptimum", "redundancies"];
const [coef, origin, root, toOptimum, redundancies] = arrays.map((name) => unpacked(model[name] ?? ""));

// A condition is 0 or 1, and NaN if an operand is undefined.
const condition = (holds) => (...operands) => (operands.every(Number.isFinite) ? +holds(...operands) : NaN);
const isTrue = (x) => Number.isFinite(x) && x !== 0;

// The names are NumPy's. Every other operation of a term is a function of Math.
const OPERATORS = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  power: (a, b) => (Number.isNaN(a) ? NaN : a ** b),
  negative: (a) => -a,
  positive: (a) => a,
  less: condition((a, b) => a < b),
  less_equal: condition((a, b) => a <= b),
  greater: condition((a, b) => a > b),
  greater_equal: condition((a, b) => a >= b),
  equal: condition((a, b) => a === b),
  not_equal: condition((a, b) => a !== b),
  in: condition((a, ...values) => values.includes(a)),
  logical_not: condition((a) => a === 0),
  logical_and: (a, b) => (a === 0 || b === 0 ? 0 : condition(() => true)(a, b)),
  logical_or: (a, b) => (isTrue(a) || isTrue(b) ? 1 : condition(() => false)(a, b)),
};

function unpacked(base64) {
  return new Float64Array(Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);
}

// A number as the training table wrote them: with its decimal mark, and perhaps its unit.
// Anything else is NaN, and is never guessed at.
function typedNumber(typed, { decimal, unit }) {
  const plain = (text) => text.normalize("NFKC").replace("−", "-").trim();
  let text = plain(typed);
  if (unit && text.endsWith(plain(unit))) text = text.slice(0, -plain(unit).length).trim();
  else if (unit === "%") return NaN;
  else if (unit && text.startsWith(plain(unit))) text = text.slice(plain(unit).length).trim();
  if (!decimal && /^[^,.]*,[^,.]*$/.test(text)) return NaN; // One comma alone may be either mark.
  if (decimal === ",") text = text.replace(/[.,]/g, (mark) => (mark === "," ? "." : ","));
  if (!/^[-+]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text)) return NaN;
  return Number(text.replaceAll(",", "")) / (unit === "%" ? 100 : 1);
}

function valueOf(field, position) {
  const millisecondsInDay = 86_400_000;
  if (field.tagName === "SELECT") return field.selectedIndex;
  if (field.type === "text") return typedNumber(field.value, model.fields[position]);
  return field.valueAsNumber / millisecondsInDay;
}

// What the reader should know about the row. Each key is one of model.words.
class Doubts {
  found = [];

  add(kind, values) {
    const text = model.words[kind].replace(/\{(\w+)\}/g, (_, name) => values[name]);
    this.found.push({ kind, text });
  }

  has(...kinds) {
    return this.found.some(({ kind }) => kinds.includes(kind));
  }

  // Far is more than the width of the range beyond it.
  checkRange(name, x, { low, high }) {
    const beyond = Math.max(low - x, x - high);
    const rounding = 1e-12 * Math.max(Math.abs(low), Math.abs(high));
    if (beyond > rounding) this.add(beyond > high - low ? "far" : "outside", { name });
  }
}

function read(field, position, doubts) {
  const value = valueOf(field, position);
  const name = field.labels[0].textContent;
  const before = doubts.found.length;
  if (!field.value.trim()) doubts.add("empty", { name });
  else if (Number.isFinite(value)) doubts.checkRange(name, value, model.fields[position] ?? {});
  else doubts.add("unreadable", { name, text: field.value, example: field.defaultValue || "12" });
  field.setAttribute("aria-invalid", doubts.found.length > before);
  if (field.tagName === "SELECT") field.previousElementSibling.textContent = field.options[value].text;
  return value;
}

function evaluate(term, values) {
  if (!Array.isArray(term)) return term;
  const [name, ...operands] = term;
  if (name === "field") return values[operands[0]];
  return (OPERATORS[name] ?? Math[name])(...operands.map((each) => evaluate(each, values)));
}

// The encoded row less the origin, or null if there can be none.
function encode(values, doubts) {
  const inRange = !doubts.has("outside", "far");
  const scaled = (x, { centre, unit }) => (x - centre) / unit;
  const numbers = model.numbers.map((number) => {
    const x = evaluate(number.formula, values);
    if (!Number.isFinite(x)) doubts.add("undefined", number);
    else if (inRange) doubts.checkRange(number.name, scaled(x, number), number);
    return x;
  });
  const levels = model.categories.map((category) => {
    const level = category.values.indexOf(evaluate(category.formula, values));
    if (level < 0) doubts.add("unseen", category);
    return level;
  });
  if (doubts.has("undefined", "unseen")) return null;
  const row = origin.map((value) => -value);
  for (const feature of model.features) {
    if (feature.cells) {
      const term = feature.cells[feature.categories.map((at) => levels[at]).join()];
      if (term === undefined) doubts.add("unseen", feature);
      if (term >= 0) row[term] += feature.numbers.reduce((product, at) => product * numbers[at], 1);
    } else {
      const x = scaled(numbers[feature.number], model.numbers[feature.number]);
      for (let k = 0; k < feature.degree; k++) row[feature.start + k] += x ** (k + 1);
    }
  }
  return doubts.has("unseen") ? null : row;
}

// The row, after a leading 1, times each column of a matrix.
function times(row, matrix) {
  const width = matrix.length / (row.length + 1);
  const column = (_, k) => row.reduce((sum, x, i) => sum + x * matrix[(i + 1) * width + k], matrix[k]);
  return Array.from({ length: width }, column);
}

// The covariance is root times its transpose.
function bounds(row, fitted, values) {
  const weight = model.weight ? values[model.weight.field] / model.weight.mean : 1;
  const noise = byId("kind").value === "prediction" ? model.sigma / Math.sqrt(weight) : 0;
  const half = byId("critical").value * Math.hypot(noise, ...times(row, root));
  const [shift = 0] = times(row, toOptimum);
  return [fitted + shift - half, fitted + shift + half];
}

function formatted(value) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(5);
  const digits = size >= 1e5 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 6 };
  return value.toLocaleString("en", digits);
}

const plainValue = (fitted) => (model.logTarget && Number.isFinite(fitted) ? Math.exp(fitted) : fitted);

function show(id, fitted) {
  const output = byId(id);
  if (!output) return;
  output.textContent = formatted(plainValue(fitted));
  output.dataset.value = plainValue(fitted);
}

function update() {
  const doubts = new Doubts();
  const values = fields.map((field, position) => read(field, position, doubts));
  const row = doubts.has("empty", "unreadable") ? null : encode(values, doubts);
  let fitted = row ? row.reduce((sum, x, i) => sum + x * coef[i], model.level) : NaN;
  if (row && doubts.has("far")) {
    doubts.add("withheld", { value: formatted(plainValue(fitted)) });
    fitted = NaN;
  }
  if (row && Math.hypot(...times(row, redundancies)) > 1) doubts.add("breaks");
  const hasBounds = model.root !== undefined && Number.isFinite(fitted) && !doubts.has("breaks");
  const [lower, upper] = hasBounds ? bounds(row, fitted, values) : [NaN, NaN];
  show("prediction", fitted);
  show("lower", lower);
  show("upper", upper);
  byId("doubts").textContent = doubts.found.map(({ text }) => text).join(model.betweenSentences);
  byId("doubts").classList.toggle("warning", Number.isNaN(fitted));
}

byId("form").addEventListener("input", update);
byId("form").addEventListener("submit", (event) => event.preventDefault());
// After Back, a browser restores the fields late, and with no input event.
addEventListener("pageshow", update);
update();
