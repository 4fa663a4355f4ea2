// Line icons on a grid of 16.

import { svg } from "./dom.js";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2";

/** @type {Record<string, string>} */
export const ICONS = {
  overview: "M2.5 2.5h4v6h-4zM9.5 2.5h4v3h-4zM9.5 8.5h4v5h-4zM2.5 11.5h4v2h-4z",
  instances: "M6 4h8M6 8h8M6 12h8M2.5 4h.5M2.5 8h.5M2.5 12h.5",
  workflows: "M2 2h5v4H2zM9 10h5v4H9zM4.5 6v6H9",
  components: "M8 1.5l5.5 3v7l-5.5 3-5.5-3v-7zM2.5 4.5L8 7.5l5.5-3M8 7.5v7",
  deployments: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  theme: "M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7z",
  leave: "M6 2.5H3v11h3M7 8h7M11 5l3 3-3 3",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  locate: "M8 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M8 1v3M8 12v3M1 8h3M12 8h3",
  check: "M3.5 8.5l3 3 6-7",
  cross: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  skip: "M3.5 4l4 4-4 4M8.5 4l4 4-4 4",
  play: "M5 3l8 5-8 5z",
  undo: "M5.5 3L2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H6",
  call: "M9 1.5L3 9h4.5L7 14.5 13 7H8.5z",
  http: `${RING}M2 8h12M8 2c-3 3-3 9 0 12M8 2c3 3 3 9 0 12`,
  save: "M2.5 4c0-2.5 11-2.5 11 0s-11 2.5-11 0v8c0 2.5 11 2.5 11 0V4M2.5 8c0 2.5 11 2.5 11 0",
  suspend: "M5.5 3.5v9M10.5 3.5v9",
  do: "M3 4h10M3 8h10M3 12h6",
  emit: "M14 2L2 6.5l5 2.5 2.5 5zM14 2L7 9",
  for: "M11 2l2 2-2 2M3 8V6a2 2 0 0 1 2-2h8M5 14l-2-2 2-2M13 8v2a2 2 0 0 1-2 2H3",
  fork: "M8 2v5M3 14V9a2 2 0 0 1 2-2h6a2 2 0 0 1 2 2v5",
  listen: "M2 3.5h12v9H2zM2 4.5l6 4.5 6-4.5",
  raise: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  run: "M7 3H3v10h10V9M10 2.5h3.5V6M13.5 2.5L8 8",
  set: "M3 6h10M3 10h10",
  switch: "M8 1.5L14.5 8 8 14.5 1.5 8z",
  try: "M8 1.5l5 2V8c0 3-2 5-5 6.5C5 13 3 11 3 8V3.5z",
  retry: "M13.5 8A5.5 5.5 0 1 1 12 4.2L13.5 6M13.5 2.5V6H10",
  wait: `${RING}M8 5v3l2 1.5`,
};

/** @param {string} name */
export const icon = (name) =>
  svg.svg({ class: "icon", viewBox: "0 0 16 16", "aria-hidden": true }, svg.path({ d: ICONS[name] }));
