//! One row that cannot be read, among sound ones.

use tokio::time::sleep;

use super::assert_fails;
use crate::rig::{CLEAR, Setup, Weather, secs, simulate, tag};

#[test]
fn a_change_that_cannot_be_read_drops_the_buffer_and_hides_no_later_one() {
    simulate(Setup::default(), async |cluster| {
        let (holder, changer) = (cluster.start(0).await, cluster.start(1).await);
        for name in ["bad", "good"] {
            assert_eq!(holder.incr(name).await, Ok(1));
        }
        holder.machine.store.set(Weather::Down);
        for name in ["bad", "good"] {
            assert_fails(changer.set(name, 5000).await, "not confirmed");
        }
        cluster.store.lock().poisoned = Some(tag("bad"));
        holder.machine.store.set(CLEAR);
        sleep(secs(2)).await;
        assert_eq!(holder.incr("good").await, Ok(5001));
        assert_fails(holder.incr("bad").await, "damaged");
    });
}
