"""Runs the quality suites and writes their Data Docs. It is slow to import, so import it late."""

import os
import shutil
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
import pandas as pd
import polars as pl
from great_expectations.data_context.types import base as config

from lorewell.schemas.expectations import suites
from lorewell.schemas.reports import GateResult

KEPT_RUNS = 14


class Gates:
    """One run's validations."""

    def __init__(self, folder: Path) -> None:
        self._site = folder.resolve() / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
        site = {
            "class_name": "SiteBuilder",
            "show_how_to_buttons": False,
            "store_backend": {
                "class_name": "TupleFilesystemStoreBackend",
                "base_directory": str(self._site),
            },
            "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
        }
        self._context = gx.get_context(
            mode="ephemeral",
            project_config=config.DataContextConfig(
                store_backend_defaults=config.InMemoryStoreBackendDefaults(
                    init_temp_docs_sites=False
                ),
                data_docs_sites={"lorewell": site},
                progress_bars=config.ProgressBarsConfig(globally=False),
                analytics_enabled=False,
            ),
        )
        self._source = self._context.data_sources.add_pandas("lorewell")
        self._suites = suites()
        self._validations: dict[str, gx.ValidationDefinition] = {}

    def validate(
        self, table: str, frame: pl.DataFrame, key: str = "user"
    ) -> list[tuple[GateResult, set[str]]]:
        """Each check's result, in the suite's order, with the `key` of each row that failed it."""
        if frame.is_empty():
            return []
        # Great Expectations reads no polars, and `to_pandas` needs pyarrow.
        columns = frame.with_row_index("row").to_dict(as_series=False)
        outcome = self._validation(table).run(
            batch_parameters={"dataframe": pd.DataFrame(columns)},
            result_format={"result_format": "COMPLETE", "unexpected_index_column_names": ["row"]},
        )
        failed: defaultdict[str | None, set[int]] = defaultdict(set)
        for each in outcome.results:
            assert each.expectation_config is not None
            if not each.success:
                # A check of a whole column, or one that could not run, fails every row.
                listed = [found["row"] for found in each.result.get("unexpected_index_list", ())]
                failed[each.expectation_config.description].update(listed or columns["row"])
        severities = {each.description: each.severity for each in self._suites[table]}
        return [
            (
                GateResult(
                    suite=table.partition(".")[0],
                    check=str(check),
                    rows=len(frame),
                    failures=len(failed[check]),
                    blocking=severity == "critical",
                ),
                {columns[key][row] for row in failed[check]},
            )
            for check, severity in severities.items()
        ]

    def _validation(self, table: str) -> gx.ValidationDefinition:
        """Made at first use, since each costs time and no run needs them all."""
        if table not in self._validations:
            asset = self._source.add_dataframe_asset(table)
            self._validations[table] = self._context.validation_definitions.add(
                gx.ValidationDefinition(
                    name=table,
                    data=asset.add_batch_definition_whole_dataframe(table),
                    suite=self._context.suites.add(gx.ExpectationSuite(table, self._suites[table])),
                )
            )
        return self._validations[table]

    def write_docs(self) -> Path:
        self._context.build_data_docs()
        for old in sorted(self._site.parent.glob("*T*Z"))[:-KEPT_RUNS]:
            shutil.rmtree(old)
        return self._site / "index.html"
