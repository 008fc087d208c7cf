// Fits a shape into the room that the map has, so that no router covers another.

/** @import { Pair, Point } from "./shape.js" */
/** @typedef {{ width: number, height: number }} Size */

import { extent, shift } from "./shape.js";

const ROUNDS = 60;
/** How much more one axis may be stretched than the other to fill the room. */
const MOST_DISTORTION = 2.2;
const LONGEST_LINK_PX = 440;
/** Boxes that overlap by more than this cannot be moved apart without spoiling the shape. */
const LEAST_APART = 0.7;

/**
 * @param {Point[]} shape
 * @param {Pair[]} links
 * @param {Size} room
 * @param {Size} box What one router takes, with its margin.
 * @returns {Point[]} Their centres.
 */
export function layOut(shape, links, room, box) {
  const points = fit(shape, room, box);
  separate(points, links, room, box);
  return points;
}

/** @type {(shape: Point[], room: Size, box: Size) => boolean} */
export function hasRoom(shape, room, box) {
  const points = fit(shape, room, box);
  return points.every((point, index) =>
    points.slice(0, index).every((other) => apart(point, other, box) > LEAST_APART),
  );
}

/**
 * Below 1 if boxes at these points overlap.
 * @type {(one: Point, other: Point, box: Size) => number}
 */
export function apart(one, other, box) {
  return Math.max(Math.abs(one.x - other.x) / box.width, Math.abs(one.y - other.y) / box.height);
}

/** @type {(points: Point[], room: Size, box: Size) => Point[]} */
function fit(points, room, box) {
  const across = Math.min(LONGEST_LINK_PX, (room.width - box.width) / extent(points, "x").length);
  const down = Math.min(LONGEST_LINK_PX * 0.7, (room.height - box.height) / extent(points, "y").length);
  return points.map(({ x, y }) => ({
    x: room.width / 2 + x * Math.min(across, down * MOST_DISTORTION),
    y: room.height / 2 + y * Math.min(down, across * MOST_DISTORTION),
  }));
}

/**
 * Moves routers off links that are not theirs, as far as that goes, and then off each other.
 * @type {(points: Point[], links: Pair[], room: Size, box: Size) => void}
 */
function separate(points, links, room, box) {
  for (let round = 0; round < 6 * ROUNDS; round++) {
    points.forEach((point, index) => {
      if (round < ROUNDS / 2) {
        for (const [a, b] of links) if (a !== index && b !== index) avoid(point, points[a], points[b], box);
      }
      for (const other of points.slice(0, index)) {
        const [dx, dy] = [point.x - other.x, point.y - other.y];
        const push = Math.min(1, (1 / apart(point, other, box) - 1) / 2);
        if (push > 0) shift(point, other, (dx || 1) * push, (dy || 1) * push);
      }
    });
    for (const point of points) {
      point.x = Math.max(box.width / 2, Math.min(room.width - box.width / 2, point.x));
      point.y = Math.max(box.height / 2, Math.min(room.height - box.height / 2, point.y));
    }
  }
}

/** @type {(point: Point, from: Point, to: Point, box: Size) => void} */
function avoid(point, from, to, box) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const [ux, uy] = [(to.x - from.x) / length, (to.y - from.y) / length];
  const along = (point.x - from.x) * ux + (point.y - from.y) * uy;
  const aside = (point.y - from.y) * ux - (point.x - from.x) * uy;
  const overlap = 0.4 * (Math.abs(uy) * box.width + Math.abs(ux) * box.height) - Math.abs(aside);
  if (!(along > 0 && along < length && overlap > 0)) return;
  const push = (aside < 0 ? -overlap : overlap) / 6;
  point.x -= uy * push;
  point.y += ux * push;
}
