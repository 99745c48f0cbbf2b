"""What does Prometheus see of a crawl? No label holds text from the web, so the number of series is fixed."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from softstep.model.results import Status


@dataclass(frozen=True)
class Metrics:
    status: Status

    def collect(self) -> Iterator[Metric]:
        status = self.status
        states = {state: int(state == status.state) for state in ("running", "stopped", "finished")}
        urls = {state: getattr(status, state) for state in ("fetched", "failed", "queued", "parked")}
        yield _labelled("softstep_state", "1 for the state that the crawl is in.", "state", states)
        yield _labelled("softstep_urls", "URLs in each state.", "state", urls)
        yield _labelled("softstep_skipped_urls", "URLs left alone.", "reason", status.skipped)
        yield GaugeMetricFamily("softstep_deferred_urls", "Queued URLs whose hosts are in trouble.", status.deferred)
        yield GaugeMetricFamily("softstep_revisits", "Queued URLs that count as fetched too.", status.revisits)
        yield GaugeMetricFamily("softstep_duplicates", "Pages that are exact copies.", status.duplicates)
        yield GaugeMetricFamily("softstep_hosts", "Hosts that were asked for a page.", status.hosts)
        yield CounterMetricFamily("softstep_downloaded_bytes", "Bytes downloaded.", status.bytes)
        yield CounterMetricFamily("softstep_running_seconds", "Time spent crawling.", status.elapsed_s)


def _labelled(name: str, meaning: str, label: str, counts: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, count in counts.items():
        family.add_metric([key], count)
    return family
