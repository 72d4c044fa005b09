"""AdminService."""

from collections.abc import Iterator

from grpc import ServicerContext as Context

from endorank.access.audit import event_pages
from endorank.campaign.erasure import erase_patient
from endorank.gateway.guard import caller
from endorank.platform import Platform
from endorank.v1 import admin_pb2 as pb
from endorank.v1.admin_pb2_grpc import AdminServiceServicer
from endorank.wire import encode


class AdminService(AdminServiceServicer):
    def __init__(self, platform: Platform) -> None:
        self._database, self._objects = platform.database, platform.objects

    def ListAuditEvents(
        self, request: pb.ListAuditEventsRequest, context: Context
    ) -> Iterator[pb.ListAuditEventsResponse]:
        for events in event_pages(self._database, request.after_id):
            yield encode(pb.ListAuditEventsResponse, events=events)

    def DeletePatient(self, request: pb.DeletePatientRequest, context: Context) -> pb.DeletePatientResponse:
        return encode(
            pb.DeletePatientResponse,
            erase_patient(self._database, self._objects, request.patient_id, caller()),
        )
