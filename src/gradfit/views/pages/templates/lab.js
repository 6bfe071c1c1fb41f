// Chooses the run to play. It follows player.js, and uses its functions.

const choices = JSON.parse(document.getElementById("choices").textContent);
const groups = [...document.querySelectorAll(".settings fieldset")];
const costPanel = panels.at(-1);

const agree = (a, b, depth) => a.slice(0, depth).every((value, at) => value === b[at]);
// The runs that have the first `depth` of these values.
const sharing = (values, depth) => choices.filter((each) => agree(each.values, values, depth));
const distinct = (found, depth) => [...new Set(found.map((each) => each.values[depth]))];

// A later setting keeps its value if it can. Rates differ by method, so one may keep only its rank.
function nearest(values, depth, value) {
  const wanted = [...values.slice(0, depth), value];
  for (let at = depth + 1; at < values.length; at++) {
    const before = distinct(sharing(values, at), at);
    const offered = distinct(sharing(wanted, at), at);
    const rank = before.length > 1 ? before.indexOf(values[at]) : middle(offered);
    wanted.push(offered.includes(values[at]) ? values[at] : (offered[rank] ?? offered.at(-1)));
  }
  return sharing(wanted, wanted.length)[0];
}

const middle = (items) => Math.floor((items.length - 1) / 2);

function offer(chosen, depth) {
  const found = sharing(chosen.values, depth);
  const buttons = distinct(found, depth).map((value) => {
    const option = Object.assign(document.createElement("button"), { type: "button", textContent: value || "–" });
    option.setAttribute("aria-pressed", value === chosen.values[depth]);
    option.classList.toggle("diverges", found.every((each) => each.values[depth] !== value || each.outcome === "diverged"));
    option.addEventListener("click", () => {
      choose(nearest(chosen.values, depth, value));
      groups[depth].querySelector("[aria-pressed=true]").focus();
      play();
    });
    return option;
  });
  groups[depth].querySelector("div").replaceChildren(...buttons);
  groups[depth].hidden = found.every((each) => !each.values[depth]);
}

// The cost curves of the other runs, as one path. Those that differ only in one setting stand out.
function drawOthers(chosen) {
  const last = Math.max(chosen.values.findLastIndex((_, at) => distinct(sharing(chosen.values, at), at).length > 1), 0);
  const curves = (found) =>
    found.map((each) => {
      const { x, y } = runs[choices.indexOf(each)].motions.at(-1);
      return line(pointsOf(x, y));
    });
  costPanel.querySelector(".others").setAttribute("d", curves(choices).join(""));
  costPanel.querySelector(".siblings").setAttribute("d", curves(sharing(chosen.values, last)).join(""));
}

function choose(chosen) {
  load(choices.indexOf(chosen));
  groups.forEach((_, depth) => offer(chosen, depth));
  drawOthers(chosen);
  const verdict = document.getElementById("verdict");
  verdict.textContent = chosen.verdict;
  verdict.classList.toggle("diverges", chosen.outcome === "diverged");
}

choose(choices.find((each) => each.outcome === "converged") ?? choices[0]);
