//! A cluster client: it talks to real sessions of the cluster port, and follows `MOVED`.

use std::collections::BTreeMap;
use std::sync::Arc;

use idgen::node::slots::{Endpoint, Route, Slot, SlotMap};
use idgen::redis::Session;

use super::{Cluster, Process};
use crate::checker::Order;

/// As few as go-redis follows.
const MOST_REDIRECTS: usize = 3;

/// One client, which remembers where it last found each key.
pub struct RoutedClient {
    cluster: Cluster,
    addresses: BTreeMap<String, String>,
}

impl Process {
    pub(super) fn advertised(&self) -> Endpoint {
        let address = format!("host{}:7379", self.machine.index);
        address.parse().unwrap()
    }

    pub fn routed_session(&self) -> Session {
        self.session().routed_by(self.node().slots.clone().unwrap())
    }

    pub fn slot_map(&self) -> Arc<SlotMap> {
        self.node().slots.as_ref().unwrap().current().map
    }

    pub fn serves(&self, key: &str) -> bool {
        self.slot_map().route(Slot::of(key.as_bytes()).block()) == Route::Serve
    }
}

impl Cluster {
    pub fn routed_client(&self) -> RoutedClient {
        RoutedClient {
            cluster: self.clone(),
            addresses: BTreeMap::new(),
        }
    }

    /// Whether all the running nodes show one map, with each of them in it and no other.
    pub fn agrees_on_slots(&self) -> bool {
        let maps: Vec<_> = self.processes().iter().map(|it| it.slot_map()).collect();
        let is_whole = |map: &SlotMap| {
            let shards = map.shards();
            shards.len() == maps.len() && shards.iter().all(|(_, slots)| !slots.is_empty())
        };
        maps.iter()
            .all(|map| is_whole(map) && map.ranges() == maps[0].ranges())
    }
}

impl RoutedClient {
    /// Sends an inline command that draws one ID, from the key that is its first argument, and
    /// enters that in the history as one of `series`. A formatted ID is given as its number.
    pub async fn draw(&mut self, series: &str, command: &str) -> Result<u64, String> {
        let key = command.split(' ').nth(1).unwrap();
        let mut process = match self.node_for(key) {
            Some(process) => process,
            None => self.serving().next().ok_or("no node runs")?,
        };
        for _ in 0..=MOST_REDIRECTS {
            let (asked, mut session) = (process.moment(), process.routed_session());
            let error = match process
                .converse(&mut session, &format!("{command}\n"))
                .await
            {
                Ok(lines) => {
                    let digits = lines.last().unwrap().rsplit([':', '-']).next();
                    let id = digits.unwrap().parse().unwrap();
                    process.enter(series, series.into(), Order::Rising, asked, &[id]);
                    return Ok(id);
                }
                Err(error) => error,
            };
            let ["-MOVED", _, address] = error.split(' ').collect::<Vec<_>>()[..] else {
                return Err(error);
            };
            self.addresses.insert(key.into(), address.into());
            process = self.node_for(key).ok_or("connection refused")?;
        }
        Err("too many redirects".into())
    }

    fn node_for(&self, key: &str) -> Option<Arc<Process>> {
        let address = self.addresses.get(key)?;
        self.serving()
            .find(|process| process.advertised().to_string() == *address)
    }

    fn serving(&self) -> impl Iterator<Item = Arc<Process>> {
        let processes = self.cluster.processes().into_iter();
        processes.filter(|process| process.is_serving() && !process.has_closed_its_ports())
    }
}
