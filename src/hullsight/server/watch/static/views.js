// What the views share. Their filters are kept in the address, so that Back, reloads and links work.
import { api } from "./shared/api.js";
import { $, instead, query } from "./shared/common.js";

export function address() {
  const [, name, values] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { name, values: Object.fromEntries(new URLSearchParams(values)) };
}

export const linkTo = (name, values) => `#${name}?${query(values)}`.replace(/\?$/, "");

export function fillSelect(select, names, value, first = []) {
  const all = [...new Set([...names, ...(value ? [value] : [])])];
  const options = [...first, ...all.map((name) => new Option(name, name))];
  const key = JSON.stringify(all);
  if (select.dataset.names !== key) select.replaceChildren(...options);
  Object.assign(select, { value: value ?? "" }).dataset.names = key;
}

/** Shows `values` in a form, and leads to the view's address whenever the form changes. */
export async function bindFilters(id, view, values, site) {
  const form = $(id);
  const lists = ["camera", "place", "type"];
  const fill = (choices) => lists.forEach((name) => fillSelect(form.elements[name], choices(name), form.elements[name].value, [new Option("All", "")]));
  for (const field of form.elements) {
    const value = values[field.name] ?? "";
    if (lists.includes(field.name)) fillSelect(field, [...field.options].slice(1).map((one) => one.value), value, [new Option("All", "")]);
    // Setting a date that is being typed would end the typing.
    else if (field.value !== value && (field.value || field !== document.activeElement)) field.value = value;
  }
  form.onchange = form.onsubmit = instead(() => {
    const chosen = Object.fromEntries(new FormData(form));
    // A year is typed a digit at a time.
    if (![...form.elements].some(({ type, value }) => type.startsWith("date") && value.startsWith("0"))) location.hash = linkTo(view, chosen);
  });
  const choices = await api("choices");
  fill((name) => (name === "camera" ? [...site.cameras.map((one) => one.name), ...choices.camera] : choices[name]));
}

export const localTime = (time, { time_zone }) =>
  new Date(time).toLocaleString([], { timeZone: time_zone, dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

export function svg(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
