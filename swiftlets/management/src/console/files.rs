//! The console's files, which are part of the binary.

pub(super) const PAGE: &str = include_str!("../../console/index.html");

macro_rules! embed {
    ($($name:literal,)*) => {
        &[$((concat!("/console/", $name), include_str!(concat!("../../console/", $name))),)*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "core/api.js",
    "core/depths.js",
    "core/dom.js",
    "core/feeds.js",
    "core/format.js",
    "core/place.js",
    "core/screen.js",
    "icon.svg",
    "keys.js",
    "main.js",
    "map/graph.js",
    "map/layout.js",
    "map/map.js",
    "map/shape.js",
    "parts/basics.js",
    "parts/dialog.js",
    "parts/list.js",
    "parts/plot.js",
    "parts/table.js",
    "shell.js",
    "styles/map.css",
    "styles/parts.css",
    "styles/shell.css",
    "styles/table.css",
    "styles/theme.css",
    "views/attention.js",
    "views/bridges.js",
    "views/changes.js",
    "views/clients.js",
    "views/dead-letters.js",
    "views/index.js",
    "views/messages.js",
    "views/names.js",
    "views/network.js",
    "views/outboxes.js",
    "views/queues.js",
    "views/router.js",
    "views/topics.js",
    "views/why.js",
];

/// Its content type and its text.
pub(super) fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let (_, text) = FILES.iter().find(|(name, _)| *name == path)?;
    let content_type = match path.rsplit('.').next()? {
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((content_type, text))
}
