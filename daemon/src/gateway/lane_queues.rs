//! Where calls wait that cannot have a turn yet, at the cost of no descriptor but their caller's.
//!
//! Only as many calls of a lane as can be granted at once go on to ask the daemon. This sets no
//! pace: the daemon alone does.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::issuer::Lane;
use crate::issuer::lane::{self, MANY_LANES};

#[derive(Default)]
pub struct LaneQueues(RefCell<HashMap<String, Arc<Semaphore>>>);

impl LaneQueues {
    /// Waits until the call is among the next of its lane. A lane without a limit has no queue.
    pub async fn enter(&self, lane: &Lane) -> Option<OwnedSemaphorePermit> {
        self.queue(&lane.name, lane::burst(lane)?).acquire_owned().await.ok()
    }

    fn queue(&self, name: &str, burst: usize) -> Arc<Semaphore> {
        let mut queues = self.0.borrow_mut();
        if let Some(queue) = queues.get(name) {
            return queue.clone();
        }
        if queues.len() >= MANY_LANES {
            queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        }
        let queue = Arc::new(Semaphore::new(burst.min(Semaphore::MAX_PERMITS)));
        queues.insert(name.into(), queue.clone());
        queue
    }
}
