//! `run --read-only` against each broker's own list of calls, which the `.tsv` files here hold.

mod catalogue;
mod configured;
mod disguises;
mod every_call;
mod request;
mod scene;
mod websockets;
