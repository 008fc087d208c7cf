//! Routes, filters, topics and links between whole routers in one process.

mod filters;
mod links;
mod net;
mod replies;
mod scale;
mod topics;
mod upgrades;
