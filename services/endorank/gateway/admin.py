"""The gRPC calls for the audit log and for deleting a patient."""

from collections.abc import Iterator

from grpc import ServicerContext as Context

from endorank.access.audit import event_pages, record
from endorank.errors import InvalidInput
from endorank.gateway.guard import caller
from endorank.platform import Platform
from endorank.v1 import admin_pb2 as pb
from endorank.v1.admin_pb2_grpc import AdminServiceServicer
from endorank.wire import encode


class AdminService(AdminServiceServicer):
    def __init__(self, platform: Platform) -> None:
        self._database = platform.database
        self._eraser = platform.eraser

    def ListAuditEvents(
        self, request: pb.ListAuditEventsRequest, context: Context
    ) -> Iterator[pb.ListAuditEventsResponse]:
        with self._database.write() as sql:
            record(sql, caller(), "read audit log", f"after {request.after_id}")
        for events in event_pages(self._database, request.after_id):
            yield encode(pb.ListAuditEventsResponse, events=events)

    def DeletePatient(self, request: pb.DeletePatientRequest, context: Context) -> pb.DeletePatientResponse:
        if request.patient_id and request.HasField("study_id"):
            raise InvalidInput("name a patient or a study, not both")
        if request.HasField("study_id"):
            erased = self._eraser.erase_patientless(request.study_id, caller())
        else:
            erased = self._eraser.erase_patient(request.patient_id, caller())
        return encode(pb.DeletePatientResponse, erased)
